"""Pictures of every depth, orientation and size."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from guesswhat.data.images.decoding import BadPicture, crop, decode, measure

RAMP = np.tile(np.arange(0, 256, 5), (10, 1))  # 52 wide, from black to white
COLOURS = np.dstack([RAMP, RAMP[:, ::-1], RAMP // 2])
UPRIGHT = np.random.default_rng(0).integers(256, size=(6, 8), dtype=np.uint8)
# The pixels that a camera stores under each orientation, by the definitions of the EXIF standard.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.T,
    6: UPRIGHT.T[::-1],
    7: UPRIGHT.T[::-1, ::-1],
    8: UPRIGHT.T[:, ::-1],
}


def saved(pixels, kind, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(np.ascontiguousarray(pixels))
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content


def levels(content):
    return np.asarray(decode(content).image, int)


@pytest.mark.parametrize(
    ("pixels", "kind"),
    [
        *(((RAMP * (2**bits - 1) / 255).astype("u2"), "PNG") for bits in (8, 10, 12, 14, 16)),
        ((RAMP * 16).astype(">u2"), "TIFF"),
        ((RAMP * 16).astype("i4"), "TIFF"),
        ((RAMP * 2**20).astype("i4"), "TIFF"),
        ((RAMP * 12 - 1000).astype("i4"), "TIFF"),  # a CT scan
        ((RAMP + 30_000).astype("u2"), "PNG"),  # a thermal camera
        ((RAMP / 255).astype("f4"), "TIFF"),
        (RAMP.astype("f4"), "TIFF"),
        ((RAMP / 50).astype("f4"), "TIFF"),  # depths in metres
        ((RAMP / 255_000).astype("f4"), "TIFF"),
    ],
)
def test_a_picture_of_any_depth_has_its_full_contrast(pixels, kind):
    assert np.abs(levels(saved(pixels, kind)) - RAMP[..., None]).max() <= 1


def test_a_dim_picture_stays_dim_and_a_hot_pixel_does_not_darken_one():
    assert levels(saved((RAMP // 2 * 257).astype("u2"), "PNG"))[0, -1, 0] == 127
    pixels = np.tile(RAMP * 16, (10, 1)).astype("u2")
    pixels[0, 0] = 65535
    assert levels(saved(pixels, "PNG"))[1, :, 0] == pytest.approx(RAMP[0], abs=1)


@pytest.mark.filterwarnings("error")
def test_values_that_are_no_numbers_are_black_or_white():
    pixels = (RAMP / 255).astype("f4")
    pixels[0, 10:13] = np.nan, np.inf, -np.inf
    assert levels(saved(pixels, "TIFF"))[0, 9:13, 0].tolist() == [45, 0, 255, 0]
    assert not levels(saved(np.full((4, 4), np.nan, "f4"), "TIFF")).any()


def png_of_48_bits(values):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return io.BytesIO(b"\x89PNG\r\n\x1a\n" + chunks)


def tiff_of_48_bits(values, is_compressed=False, orientation=1):
    data = values.astype("<u2").tobytes()
    data = zlib.compress(data) if is_compressed else data
    height, width, _ = values.shape
    tags = ImageFileDirectory_v2()
    tags.update({256: width, 257: height, 258: (16,) * 3, 259: 8 if is_compressed else 1, 262: 2})
    tags.update({273: 0, 274: orientation, 277: 3, 278: height, 279: len(data)})
    content = io.BytesIO()
    tags.save(content)
    content.write(data)
    return content


@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize(
    "write",
    [
        png_of_48_bits,
        lambda values: png_of_48_bits(np.dstack([values, np.full(RAMP.shape, 65535)])),
        tiff_of_48_bits,
        lambda values: tiff_of_48_bits(values, is_compressed=True),
        lambda values: tiff_of_48_bits(np.rot90(values), orientation=6),
    ],
    ids=["PNG", "PNG with alpha", "TIFF", "compressed TIFF", "rotated TIFF"],
)
def test_a_colour_picture_of_16_bits_has_its_full_contrast(write, white):
    assert np.abs(levels(write((COLOURS * white / 255).round())) - COLOURS).max() <= 1


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    ("kind", "options"),
    [("TIFF", {}), ("TIFF", {"compression": "tiff_lzw"}), ("PNG", {}), ("WEBP", {"lossless": True})],
)
def test_a_picture_is_measured_and_read_as_its_record_has_it(kind, options, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = saved(STORED[orientation], kind, exif=exif, **options)
    cases = [(None, UPRIGHT), ((8, 6), UPRIGHT)]
    if orientation > 4:
        cases.append(((6, 8), STORED[orientation]))  # the tool drew its boxes on the stored pixels
    for recorded, expected in cases:
        image, size = decode(content, recorded)
        assert measure(content, recorded) == size == expected.shape[::-1]
        assert np.array_equal(np.asarray(image)[..., 0], expected)


def exif_of(orientation, gps):
    """Each tag is its type, its count and four bytes. Pillow would refuse to write these."""

    def directory(*tags):
        entries = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
        return struct.pack("<H", len(tags)) + entries + bytes(4)

    first = directory((0x0112, *orientation), (0x8825, 4, 1, struct.pack("<I", 38)))
    return b"Exif\0\0II*\0\x08\0\0\0" + first + directory((5, *gps))


@pytest.mark.parametrize("orientation", [(3, 1, b"\6"), (4, 1, b"\6"), (1, 1, b"\6"), (2, 2, b"6")])
@pytest.mark.parametrize("gps", [(2, 2, b"0"), (8, 1, b"\xff\xff"), (11, 1, struct.pack("<f", 0.5))])
def test_a_tag_of_an_unusual_type_does_not_stop_the_rotation(orientation, gps):
    content = saved(np.rot90(RAMP.astype("u1")), "JPEG", exif=exif_of(orientation, gps), quality=95)
    assert measure(content) == (52, 10)
    assert np.abs(levels(content) - RAMP[..., None]).max() <= 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_that_cannot_be_read_at_all_counts_as_upright(kind):
    assert decode(saved(UPRIGHT, kind, exif=b"Exif\0\0not a directory")).size == (8, 6)


@pytest.mark.parametrize(("size", "reduced"), [((9248, 6936), (4624, 3468)), ((16320, 12240), (4080, 3060))])
def test_a_phones_largest_photo_is_reduced_and_its_boxes_still_fit(size, reduced):
    photo = Image.new("L", size)
    photo.paste(255, (8000, 800, 8800, 1600))
    content = saved(photo, "JPEG")
    image, whole = decode(content)
    assert (image.size, whole, measure(content)) == (reduced, size, size)
    assert np.asarray(crop(image, (8000, 800, 800, 800), size)).mean() > 250
    assert np.asarray(crop(image, (7200, 800, 800, 800), size)).mean() < 5


@pytest.mark.parametrize("mode", ["L", "P", "I;16", "RGBA", "1"])
def test_a_strip_is_reduced_unless_it_is_wanted_whole(mode):
    content = saved(Image.new(mode, (70_000, 3)), "PNG")
    assert decode(content).image.size == (17_500, 1)
    assert decode(content, reduce=False).image.size == (70_000, 3)


def test_a_limit_on_memory_spares_the_format_that_can_be_reduced_as_it_is_read():
    assert decode(saved(UPRIGHT, "JPEG"), most_pixels=47).size == (8, 6)
    with pytest.raises(BadPicture, match="more than 47 pixels; save it as JPEG"):
        decode(saved(UPRIGHT, "PNG"), most_pixels=47)
