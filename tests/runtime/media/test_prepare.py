import io
import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageFile, ImageOps

from t3a.base.errors import FrameError, InputError
from t3a.media import Crop, open_rgb, prepare, resize_reference
from t3a.media.decode import decode

SIZE = (24, 32)
Y, X = np.mgrid[:120, :160]
SCENE = np.stack([X * 1.5, Y * 2, 255 - X - Y / 2], axis=2).astype(np.uint8)
PLAIN = resize_reference(Image.fromarray(SCENE), SIZE)


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def distance(one, other):
    return np.abs(one.astype(float) - other).mean()


@pytest.mark.parametrize(
    ("kind", "mode", "options", "tolerance"),
    [
        ("PNG", "RGB", {}, 0), ("PNG", "RGBA", {}, 0), ("BMP", "RGB", {}, 0), ("TIFF", "RGB", {}, 0),
        ("TIFF", "CMYK", {"compression": "tiff_lzw"}, 0), ("WEBP", "RGBA", {"lossless": True}, 0), ("PNG", "P", {}, 3),
        ("JPEG", "RGB", {}, 2), ("JPEG", "RGB", {"progressive": True}, 2), ("JPEG", "CMYK", {}, 2),
    ],
)  # fmt: skip
@pytest.mark.parametrize("padding", [b"", bytes(5000)], ids=["bare", "padded"])
def test_every_format_gives_its_plain_twin(kind, mode, options, tolerance, padding):
    data = encoded(Image.fromarray(SCENE).convert(mode), kind, **options) + padding
    assert distance(prepare(data, SIZE).pixels, PLAIN) <= tolerance


@pytest.mark.parametrize(("kind", "dtype"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2")])
def test_sixteen_bit_grey_is_scaled(kind, dtype):
    grey = SCENE[..., 0]
    deep = Image.fromarray((grey.astype(int) * 257).astype(dtype))
    assert np.array_equal(prepare(encoded(deep, kind), SIZE).pixels, prepare(Image.fromarray(grey), SIZE).pixels)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_and_crop_follow_the_upright_picture(kind, orientation):
    exif = Image.Exif()
    exif[274] = {6: 8, 8: 6}.get(orientation, orientation)  # the inverse turn, to store the scene as a camera would
    turned = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(Image.fromarray(SCENE), "PNG", exif=exif))))
    exif[274] = orientation
    data = encoded(Image.fromarray(np.asarray(turned)), kind, exif=exif)
    picture = prepare(data, SIZE, crop=Crop.parse("bottom=25%, LEFT=16px"))
    assert (picture.width, picture.height) == (144, 90)
    assert distance(picture.pixels, resize_reference(Image.fromarray(SCENE[:90, 16:]), SIZE)) < 2.5


def test_no_trace_of_a_cropped_bar_reaches_the_model():
    barred = SCENE.copy()
    barred[96:] = 255
    crop = Crop.parse("bottom=24")
    for form in (np.asarray, Image.fromarray):
        assert np.array_equal(prepare(form(barred), SIZE, crop=crop).pixels, prepare(form(SCENE[:96]), SIZE).pixels)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "TIFF", "WEBP"])
@pytest.mark.parametrize("host_pads_them", [False, True])
def test_half_a_file_is_refused(kind, host_pads_them, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", host_pads_them)
    noise = np.random.default_rng(0).integers(0, 255, SCENE.shape, np.uint8)
    data = encoded(Image.fromarray(noise), kind)
    for share in (0.001, 0.3, 0.6, 0.9):
        with pytest.raises(FrameError):
            prepare(data[: int(len(data) * share)], SIZE)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "TIFF", "WEBP"])
def test_damage_gives_a_picture_or_our_error(kind):
    rng = np.random.default_rng(1)
    whole, refused = encoded(Image.fromarray(SCENE[:40, :40]), kind), 0
    for _ in range(60):
        data = np.frombuffer(whole, np.uint8).copy()
        data[rng.integers(0, 60, 2)] = rng.integers(0, 256, 2)
        try:
            assert prepare(data.tobytes(), SIZE).pixels.shape == (*SIZE, 3)
        except FrameError:
            refused += 1
    assert refused


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [13_200, 60_000])
def test_a_huge_picture_is_refused_by_its_header(side):
    data = bytearray(encoded(Image.new("L", (8, 8)), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(FrameError, match="170 megapixels"):
        prepare(data, SIZE)


def test_arrays_of_every_layout_agree():
    small = SCENE[::3, ::3]
    expected = resize_reference(Image.fromarray(small), SIZE)
    assert np.array_equal(prepare(small, SIZE).pixels, expected)
    assert np.array_equal(prepare(small[..., ::-1], SIZE, color="bgr").pixels, expected)
    assert np.array_equal(prepare(small[..., 1], SIZE).pixels, expected[..., [1, 1, 1]])
    assert np.array_equal(prepare(np.asfortranarray(SCENE), SIZE).pixels, prepare(SCENE, SIZE).pixels)
    assert distance(prepare(SCENE, SIZE).pixels, PLAIN) < 1


@pytest.mark.parametrize("text", ["", "8", "bottom=0.1", "bottom=-3", "middle=4", "top=1,top=2", "top=50%,bottom=50%"])
def test_a_crop_that_is_unclear_is_refused(text):
    with pytest.raises(InputError, match="crop"):
        Crop.parse(text)


def test_real_photos_stay_close_to_the_reference(test_data):
    files = test_data / "field-files"
    upright = prepare(files / "orientation/Landscape_1.jpg", (224, 224)).pixels
    for number in (3, 6, 7):
        assert distance(prepare(files / f"orientation/Landscape_{number}.jpg", (224, 224)).pixels, upright) < 2
    for name in ("african_elephants_cmyk", "african_elephants_with_exif_orientation", "ocelot"):
        path = files / f"stills/{name}.jpg"
        assert distance(prepare(path, (224, 224)).pixels, resize_reference(open_rgb(path), (224, 224))) < 2
    with pytest.raises(FrameError, match="truncated"):
        prepare(files / "stills/african_elephants_truncated_file.jpg", (224, 224))


NOISE = np.random.default_rng(0).integers(0, 255, (240, 320, 3), np.uint8)


@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_whose_end_is_zeroed_is_damaged(options):
    whole = encoded(Image.fromarray(NOISE), "JPEG", **options)
    for kept in (2000, len(whole) // 2, len(whole) - 600):
        with pytest.raises(FrameError, match="zeros take the place"):
            prepare(whole[:kept].ljust(len(whole), b"\0"), SIZE)


def test_a_jpeg_with_a_zeroed_sector_is_damaged():
    whole = encoded(Image.fromarray(NOISE), "JPEG")
    with pytest.raises(FrameError, match="after 20,480 bytes, zeros"):
        prepare(whole[:20480] + bytes(512) + whole[20992:], SIZE)


@pytest.mark.parametrize("ending", [b"", bytes(4000), bytes(4000) + b"\xff\xd9"], ids=["none", "zeros", "late"])
def test_a_jpeg_needs_no_end_marker(ending):
    for quality in range(50, 70):
        whole = encoded(Image.fromarray(SCENE), "JPEG", quality=quality)
        assert np.array_equal(prepare(whole[:-2] + ending, SIZE).pixels, prepare(whole, SIZE).pixels)


@pytest.mark.parametrize("options", [{"optimize": True}, {"progressive": True}])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_zeros_that_code_a_plain_picture_are_no_damage(mode, options):
    data = encoded(Image.new(mode, (1600, 1200)), "JPEG", **options)
    assert bytes(2000) in data
    assert not prepare(data, SIZE).pixels.any()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "I;16"])
def test_large_pictures_are_reduced_one_at_a_time(mode, monkeypatch):
    image = Image.fromarray(SCENE[..., 0].astype("<u2") * 257) if mode == "I;16" else Image.fromarray(SCENE)
    data = encoded(image.convert(mode).resize((640, 480)), "PNG")
    expected, load, busy, most = prepare(data, SIZE).pixels, ImageFile.ImageFile.load, set(), []

    def watched(image):
        busy.add(id(image))
        time.sleep(0.001)
        most.append(len(busy))
        pixels = load(image)
        busy.remove(id(image))
        return pixels

    monkeypatch.setattr(ImageFile.ImageFile, "load", watched)
    monkeypatch.setattr("t3a.media.decode.LARGE_BYTES", 1 << 20)
    monkeypatch.setattr("t3a.media.decode.BAND_PIXELS", 30_000)
    assert decode(data, SIZE).image.size == (64, 48)
    with ThreadPoolExecutor(4) as pool:
        assert all(distance(one.pixels, expected) < 1 for one in pool.map(prepare, [data] * 4, [SIZE] * 4))
    assert max(most) == 1
