"""Ways to damage a finished copy. Pages count from 0, as in pikepdf."""

import re

import pikepdf

HEX_STRING = re.compile(rb"<([0-9a-f]+)>")


def layer(pdf, index):
    """The content stream that holds a scanned page's invisible text."""
    (stream,) = [stream for stream in pdf.pages[index].Contents if b"Tj" in stream.read_bytes()]
    return stream


def drop(pdf, index):
    del pdf.pages[index]


def swap(pdf, one, other):
    kids = pdf.Root.Pages.Kids
    kids[one], kids[other] = kids[other], kids[one]


def repeat(pdf, index, in_place_of):
    pdf.pages[in_place_of] = pdf.pages[index]


def blank(pdf, index):
    pdf.pages[index].Contents = pdf.make_stream(b"")


def crop(pdf, index):
    left, bottom, right, top = pdf.pages[index].MediaBox
    pdf.pages[index].CropBox = [left, bottom + 20, right, top]


def turn(pdf, index, degrees):
    pdf.pages[index].rotate(degrees, relative=True)


def draw_through(pdf, index, operators):
    pdf.pages[index].contents_add(operators, prepend=True)


def paint_over(pdf, index, box, grey=0.94):
    """`box` is left, top, right and bottom, as shares of the page."""
    width, height = map(float, pdf.pages[index].MediaBox[2:])
    area = box[0] * width, (1 - box[3]) * height, (box[2] - box[0]) * width, (box[3] - box[1]) * height
    pdf.pages[index].contents_add(f"{grey} g {' '.join(map(str, area))} re f".encode())


def lose_pictures(pdf, index):
    pdf.pages[index].Resources = pikepdf.Dictionary(Font=pdf.pages[index].Resources.Font)


def swap_text(pdf, one, other):
    first, second = layer(pdf, one), layer(pdf, other)
    held = first.read_bytes()
    first.write(second.read_bytes())
    second.write(held)


def respell(pdf, index, change):
    def replace(match):
        word = bytes.fromhex(match[1].decode()).decode("utf-16-be")
        return b"<%s>" % change(word).encode("utf-16-be").hex().encode()

    layer(pdf, index).write(HEX_STRING.sub(replace, layer(pdf, index).read_bytes()))


def shuffle_words(pdf, index):
    content = layer(pdf, index).read_bytes()
    words = HEX_STRING.findall(content)
    layer(pdf, index).write(HEX_STRING.sub(lambda _: b"<%s>" % words.pop(), content))


def shift_text(pdf, index, points):
    layer(pdf, index).write(b"q 1 0 0 1 0 %d cm\n%s\nQ" % (-points, layer(pdf, index).read_bytes()))


def lose_text(pdf, index):
    layer(pdf, index).write(b"")


def double_text(pdf, index):
    layer(pdf, index).write(layer(pdf, index).read_bytes() * 2)
