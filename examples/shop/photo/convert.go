package photo

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	_ "image/png" // for image.Decode
	"net/http"

	"github.com/bep/imagemeta"
	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
	_ "golang.org/x/image/webp" // likewise

	"github.com/purlin/purlin/examples/shop/internal/web"
)

// A small file can claim any size, and decoding it takes memory for every pixel.
const (
	maxPixels = 25_000_000 // a phone's 24 megapixels fit
	maxSide   = 12_000

	// Each scan of a JPEG is a pass over every pixel, and can be a few bytes long. A real one has
	// a dozen at most; the rest allows for the marker's two bytes coming up by chance.
	maxScans   = 500
	scanMarker = "\xff\xda"

	servedSide = 1000
	quality    = 85
)

var (
	formats = map[string]imagemeta.ImageFormat{"jpeg": imagemeta.JPEG, "png": imagemeta.PNG, "webp": imagemeta.WebP}

	errNotAPicture = web.Refusal(http.StatusUnsupportedMediaType, "not_a_picture", "That file is not a JPEG, PNG or WebP picture. Save it as one of those, and try again.")
	errDamaged     = web.Invalid("The file is damaged or cut short.")
	errScans       = web.Invalid("That JPEG has over 500 scans. Save it as an ordinary one, and try again.")
)

// check decodes only a file's header. It goes by the bytes, whatever the file is called.
func check(file []byte) (imagemeta.ImageFormat, error) {
	size, name, err := image.DecodeConfig(bytes.NewReader(file))
	format, known := formats[name]
	if err != nil || !known || size.Width < 1 || size.Height < 1 {
		return format, errNotAPicture
	}
	if max(size.Width, size.Height) > maxSide || size.Width*size.Height > maxPixels {
		return format, web.Invalid(fmt.Sprintf("That picture has %d × %d pixels. The most is 25 million in all, and 12,000 on a side.", size.Width, size.Height))
	}
	if format == imagemeta.JPEG && bytes.Count(file, []byte(scanMarker)) > maxScans {
		return format, errScans
	}
	return format, nil
}

// convert makes the JPEG that is served: upright, small, and with nothing of the file
// but its pixels, so not where it was taken either.
func convert(file []byte) ([]byte, error) {
	format, err := check(file)
	if err != nil {
		return nil, err
	}
	original, _, err := image.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, errDamaged
	}
	size := original.Bounds().Size()
	if longer := max(size.X, size.Y); longer > servedSide {
		size = size.Mul(servedSide).Div(longer)
	}
	small := image.NewRGBA(image.Rect(0, 0, max(size.X, 1), max(size.Y, 1)))
	draw.Draw(small, small.Rect, image.White, image.Point{}, draw.Src) // behind what is transparent
	draw.BiLinear.Scale(small, small.Rect, original, original.Bounds(), draw.Over, nil)

	var out bytes.Buffer
	err = jpeg.Encode(&out, upright(small, orientation(file, format)), &jpeg.Options{Quality: quality})
	return out.Bytes(), err
}

// orientation is Exif's note of how the camera was held, since a phone does not turn the pixels.
func orientation(file []byte, format imagemeta.ImageFormat) (value uint16) {
	_, _ = imagemeta.Decode(imagemeta.Options{ // a picture whose notes cannot be read stays as it is
		R: bytes.NewReader(file), ImageFormat: format, Sources: imagemeta.EXIF,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Tag == "Orientation" && tag.Namespace == "IFD0" },
		HandleTag: func(tag imagemeta.TagInfo) error {
			value, _ = tag.Value.(uint16)
			return imagemeta.ErrStopWalking
		},
	})
	return value
}

func upright(stored *image.RGBA, orientation uint16) image.Image {
	size := stored.Rect.Size()
	w, h := float64(size.X), float64(size.Y)
	move, needed := map[uint16]f64.Aff3{
		2: {-1, 0, w, 0, 1, 0},  // mirror
		3: {-1, 0, w, 0, -1, h}, // half a turn
		4: {1, 0, 0, 0, -1, h},  // flip
		5: {0, 1, 0, 1, 0, 0},   // mirror along the diagonal
		6: {0, -1, h, 1, 0, 0},  // a quarter turn to the right
		7: {0, -1, h, -1, 0, w}, // mirror along the other diagonal
		8: {0, 1, 0, -1, 0, w},  // a quarter turn to the left
	}[orientation]
	if !needed {
		return stored
	}
	if orientation >= 5 {
		size.X, size.Y = size.Y, size.X
	}
	turned := image.NewRGBA(image.Rectangle{Max: size})
	draw.NearestNeighbor.Transform(turned, move, stored, stored.Rect, draw.Src, nil)
	return turned
}
