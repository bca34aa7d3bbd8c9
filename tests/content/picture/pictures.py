"""Building pictures, and looking at them."""

import io

from PIL import Image, ImageDraw, ImageFont

PHONE, EMAIL = "202-555-0143", "pat.lee@example.com"


def writing(text=f"Call {PHONE} today", mode="RGB", ink="black", paper="white"):
    image = Image.new(mode, (340, 48), paper)
    ImageDraw.Draw(image).text((10, 10), text, ink, ImageFont.load_default(24))
    return image


def saved(image, kind="PNG", **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def legible(image):
    """What OCR reads in a picture."""
    from exitgate.content.picture import ocr

    blocks = ocr.blocks(ocr.read(image.convert("RGB")))
    return " ".join(line.text for block in blocks for line in block)
