// Command captcha draws a sheet of questions, to show what people are asked:
//
//	go run ./examples/captcha > sheet.png
package main

import (
	"bytes"
	"context"
	"image"
	"image/draw"
	"image/png"
	"io"
	"log"
	"os"

	"github.com/purlin/purlin/captcha"
	"github.com/purlin/purlin/memredis"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	server, err := memredis.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	captchas, err := captcha.New(server.Client(), "demo", captcha.Config{})
	if err != nil {
		return err
	}
	defer captchas.Close()

	const columns, rows, gap = 4, 6, 8
	sheet := image.NewRGBA(image.Rect(0, 0, columns*(captcha.Width+gap)-gap, rows*(captcha.Height+gap)-gap))
	for i := range columns * rows {
		challenge, err := captchas.Issue(ctx, "sign-in")
		if err != nil {
			return err
		}
		picture, err := png.Decode(bytes.NewReader(challenge.PNG))
		if err != nil {
			return err
		}
		corner := image.Pt(i%columns*(captcha.Width+gap), i/columns*(captcha.Height+gap))
		draw.Draw(sheet, picture.Bounds().Add(corner), picture, image.Point{}, draw.Src)
	}
	return png.Encode(out, sheet)
}
