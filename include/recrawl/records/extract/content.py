"""Parts of a page as text, Markdown or HTML."""

import re
from functools import cache
from html import escape
from typing import Any

from recrawl.records.extract.outline import Edge, Parts
from recrawl.records.extract.tables import Spans, lay_out, width_of
from recrawl.records.extract.visible import INLINE
from recrawl.records.values.text import Unreadable
from recrawl.urls import resolve

_KEPT_ATTRIBUTES = ("id", "class", "href", "src", "alt", "start", "colspan", "rowspan", "datetime")
_VOID = ("area", "br", "col", "hr", "img", "link", "meta", "source", "track", "wbr")
_ON_ONE_LINE = ("li", "tr", "dt", "dd", "br")
_SPACE = re.compile(r"[ \t\r\n\f]+")
_POWER = re.compile(r"[-+−]?\d")
_SIGNS = {"sup": "^", "sub": "_", "msup": "^", "msub": "_", "mfrac": "/"}
_CODE_TABLE = re.compile(r"\b(?:highlighttable|lntable|rouge-table)\b")
_LANGUAGE = re.compile(r"(?:language|lang|highlight)-(?!default|none|text)([\w+#-]+)")


def written(parts: Parts, form: str, base_url: str) -> str | Unreadable:
    parts = (
        parts
        if form == "html"
        else _with_spanned_places(_with_powers(_with_plain_maths(_with_plain_code(parts))))
    )
    if form == "text":
        return _as_text(parts)
    markup = _as_html(parts, base_url)
    try:
        return markup if form == "html" else str(_markdown_writer().convert(markup)).strip("\n")
    except RecursionError:
        return Unreadable("is nested too deeply for Markdown; set content: text")


def _with_plain_code(parts: Parts) -> Parts:
    """Highlighters put each line into a <div>, or the code into a table beside its line numbers."""
    in_code, in_layout, ends_line = 0, False, True
    for part in parts:
        if isinstance(part, str):
            ends_line = part.endswith("\n") if part else ends_line
            yield part
            continue
        tag = part.node.tag
        in_code += (tag == "pre") * (1 if part.opens else -1)
        if tag == "table" and _CODE_TABLE.search(part.node.attributes.get("class") or ""):
            in_layout = part.opens
        elif in_code and tag in ("div", "br"):
            if not part.opens and (tag == "br" or not ends_line):
                ends_line = True
                yield "\n"
        elif not (in_layout and tag in ("tbody", "tr", "td")):
            yield part


def _with_powers(parts: Parts) -> Parts:
    """Else 10<sup>3</sup> would be 103."""
    follows_digit = False
    for part in parts:
        yield part
        if isinstance(part, str):
            follows_digit = part[-1:].isdigit()
        elif (
            follows_digit
            and part.opens
            and part.node.tag in ("sup", "sub")
            and _POWER.match(part.node.text())
        ):
            yield _SIGNS[part.node.tag]


def _with_plain_maths(parts: Parts) -> Parts:
    """MathML on one line. Else a half would be 12."""
    depth = 0
    for part in parts:
        if isinstance(part, str) or not (depth or part.node.tag == "math"):
            yield part
            continue
        node, opens = part
        depth += 1 if opens else -1
        if node.parent and (sign := _SIGNS.get(node.parent.tag or "")):
            if opens and next(node.parent.iter()).mem_id != node.mem_id:
                yield sign
            if len(list(node.iter())) > 1:
                yield "(" if opens else ")"


def _with_spanned_places(parts: Parts) -> Parts:
    """An empty cell wherever one reaches down from above, or those after it would move to other columns."""
    groups: dict[int, Spans] = {}
    before: dict[int, list[Edge]] = {}  # by the cell that they precede
    for part in parts:
        if isinstance(part, Edge) and part.opens:
            node = part.node
            yield from before.pop(node.mem_id, ())
            if node.tag == "tr" and node.parent:
                placed = lay_out(node, groups.setdefault(node.parent.mem_id, {}))
                own, empty = {cell.mem_id for cell in node.iter()}, list[Edge]()
                for key, cell in {cell.mem_id: cell for _, cell in sorted(placed.items())}.items():
                    if key not in own:
                        empty += Edge(cell, True), Edge(cell, False)
                    elif empty:
                        before[key], empty = empty, []
        yield part


def _as_text(parts: Parts) -> str:
    """A blank line between paragraphs, a line for each item or row, and a tab between cells."""
    pieces: list[str] = []
    lists: list[int | None] = []  # the next number of each list that is open
    gap = marker = tabs = ""
    in_code = row_start = 0
    for part in parts:
        if isinstance(part, str):
            text = part if in_code else _SPACE.sub(" ", part)
            if not in_code and text.startswith(" "):
                gap, text = gap or " ", text[1:]
            if text:
                if pieces and "\n" in gap:
                    pieces[-1] = pieces[-1].rstrip("\n")
                ends_in_space = not in_code and text.endswith(" ")
                pieces += [gap if pieces else gap.lstrip("\n "), marker, text[:-1] if ends_in_space else text]
                gap, marker = " " * ends_in_space, ""
            continue
        tag = part.node.tag or ""
        in_code += (tag == "pre") * (1 if part.opens else -1)
        if tag in ("ul", "ol"):
            start = part.node.attributes.get("start") or "1"
            first = int(start) if start.isdecimal() and len(start) < 10 else 1
            lists.append(first if tag == "ol" else None) if part.opens else lists.pop()
        elif tag == "li" and part.opens and lists:
            number = lists[-1]
            lists[-1] = None if number is None else number + 1
            marker = "  " * min(len(lists) - 1, 20) + ("- " if number is None else f"{number}. ")
        elif tag == "tr":
            tabs, row_start = "", len(pieces)
        if in_code and not (tag == "pre" and part.opens):
            continue
        if tag in ("td", "th"):
            if not part.opens:
                tabs = "\t" * width_of(part.node)
            elif "\n" not in gap or len(pieces) == row_start:
                gap = gap.strip(" ") + tabs
        elif tag not in INLINE and tag != "img":
            gap = "\n\n" if gap == "\n\n" or not (lists or tag in _ON_ONE_LINE) else "\n"
    return "".join(pieces).rstrip()


def _as_html(parts: Parts, base_url: str) -> str:
    pieces = []
    for part in parts:
        if isinstance(part, str):
            pieces.append(escape(part, quote=False))
        elif part.opens:
            kept = {name: value for name, value in part.node.attributes.items() if name in _KEPT_ATTRIBUTES}
            for name in kept.keys() & {"href", "src"}:
                link = resolve(kept[name] or "", base_url)
                kept[name] = link if re.match("(?i)https?:|ftp:|mailto:|tel:", link) else None
            attributes = "".join(f' {name}="{escape(value)}"' for name, value in kept.items() if value)
            pieces.append(f"<{part.node.tag}{attributes}>")
        elif part.node.tag not in _VOID:
            pieces.append(f"</{part.node.tag}>")
    return "".join(pieces)


@cache
def _markdown_writer() -> Any:
    from markdownify import MarkdownConverter

    class Writer(MarkdownConverter):
        def convert_pre(self, el: Any, text: str, parent_tags: Any) -> str:
            """With its language, and with a fence that the code cannot close."""
            near = [el.code, el, el.parent, el.parent and el.parent.parent]
            language = _LANGUAGE.search(
                " ".join(name for tag in near if tag for name in tag.get("class", ()))
            )
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
            code = text.strip("\n")
            return f"\n\n{fence}{language[1] if language else ''}\n{code}\n{fence}\n\n" if code else ""

        def convert_dd(self, el: Any, text: str, parent_tags: Any) -> str:
            """Markdown has no lists of definitions, and takes what is indented for code."""
            return f" {text} " if "_inline" in parent_tags else f"\n\n{text.strip()}\n\n"

        # Nor has it these blocks, whose texts would run together.
        convert_dt = convert_details = convert_summary = convert_aside = convert_address = convert_dd
        convert_header = convert_footer = convert_fieldset = convert_legend = convert_center = convert_dd

        def convert_td(self, el: Any, text: str, parent_tags: Any) -> str:
            """A bar would end the cell."""
            return super().convert_td(el, text.replace("|", "\\|"), parent_tags)  # type: ignore[misc, no-any-return]

        convert_th = convert_td

        def escape(self, text: str, parent_tags: Any) -> str:
            """Text about a tag must not become one."""
            escaped = super().escape(text, parent_tags)  # type: ignore[misc]
            return re.sub(r"<(?=[A-Za-z/!?])", r"\\<", escaped)

    # Wrapping at no width puts each paragraph on one line, however the HTML was laid out.
    options: dict[str, Any] = {"wrap": True, "wrap_width": None, "escape_underscores": False}
    return Writer(heading_style="atx", bullets="-", table_infer_header=True, **options)
