package main

func Example() {
	main()
	// Output:
	// teapot, attempt 1, first: true
	// teapot, attempt 2, first: false
	// points: 1
}
