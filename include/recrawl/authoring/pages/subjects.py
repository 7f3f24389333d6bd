"""What a page's JSON-LD or microdata says that it is about."""

import re
from typing import NamedTuple

from recrawl.authoring.pages.candidates import SYNTAXES, Settings
from recrawl.authoring.pages.view import PageView, likeness
from recrawl.records.extract.jsonld import Entity, EntityPath, Graph
from recrawl.records.extract.visible import node_text

_PRODUCT = re.compile(r"(?:Individual)?Product(?:Group|Model)?|Vehicle|Car")
_ARTICLE = re.compile(r"\w*Article|(?:Live)?BlogPosting|SocialMediaPosting|DiscussionForumPosting|Report")
# These describe the site, or are parts of something else.
_INCIDENTAL = re.compile(
    r"WebSite|\w*Page|\w*Organization|Corporation|Person|Breadcrumb\w*|ItemList|ListItem|\w+Action|EntryPoint"
    r"|ImageObject|SiteNavigationElement|WP\w+|\w*Offer|\w*Rating|Review|Brand|PostalAddress|ContactPoint"
    r"|PropertyValue\w*|\w+Specification|QuantitativeValue|GeoCoordinates|Question|Answer|Comment|Thing|Blog"
)
# The site's owner as often as the page's subject.
_BUSINESS = re.compile(r"\w*(?:Business|Store|Shop)|Place|Restaurant|Hotel|VideoObject")
_ALIKE = 0.6


class Subject(NamedTuple):
    syntax: str
    type_name: str
    path: str  # how a field reaches it: `Product`, or `ItemPage.mainEntity`
    node: Entity

    @property
    def kind(self) -> str:
        """`product`, `article`, or else the type."""
        if _ARTICLE.fullmatch(self.type_name):
            return "article"
        is_on_sale = "offers" in self.node and re.fullmatch(
            "Book|Movie|VideoGame|SoftwareApplication", self.type_name
        )
        return "product" if _PRODUCT.fullmatch(self.type_name) or is_on_sale else self.type_name

    def at(self, path: str) -> Settings:
        return {self.syntax: f"{self.path}.{path}"}


def subjects_of(view: PageView) -> list[Subject]:
    """The descriptions of the page's main thing, best first. Those of related things are left out."""
    titles = [*view.titles, *([node_text(view.heading, numeric=False)] if view.heading else [])]
    scored = []
    for syntax in SYNTAXES:
        graph = view.sheet.graph(syntax)
        for subject, is_declared in _reachable(graph, syntax):
            if is_declared or _is_the_pages_own(subject, graph, titles):
                name = _name(subject.node, graph)
                is_titled = not name or any(likeness(name, title) >= _ALIKE for title in titles)
                weight = {"product": 1.5, "article": 0.5}.get(
                    subject.kind, not _BUSINESS.fullmatch(subject.kind)
                )
                scored.append((2 * is_declared + 2 * is_titled + weight, subject))
    ranked = [subject for _, subject in sorted(scored, key=lambda pair: -pair[0])]
    return [subject for subject in ranked if subject.kind == ranked[0].kind]


def _is_the_pages_own(subject: Subject, graph: Graph, titles: list[str]) -> bool:
    name = _name(subject.node, graph)
    if _BUSINESS.fullmatch(subject.type_name):
        return _share_in(name, titles[-1:]) == 1
    if subject.kind == "article" and not name and len(graph.all_of(subject.type_name)) > 1:
        return False  # A blog's index, which shows whole posts.
    rivals = {_name(node, graph) for node in graph.all_of(subject.type_name)} - {"", name}
    if not rivals or not name:
        return not rivals or "offers" in subject.node
    share = _share_in(name, titles)
    return share >= _ALIKE and all(_share_in(rival, titles) <= share + 0.1 for rival in rivals)


def _reachable(graph: Graph, syntax: str) -> list[tuple[Subject, bool]]:
    """The first thing of each type, and what a page declares as its main entity."""
    found: list[tuple[Subject, bool]] = []
    types = [name for name in graph.types if re.fullmatch(r"[A-Z]\w*", name)]
    for holder in (name for name in types if name.endswith("Page")):
        node = EntityPath("mainEntity").find(graph.describing(holder), graph, many=False)
        for name in types:
            nodes = graph.all_of(name)
            if any(other is node for other in nodes) and (
                name == "Person" or not _INCIDENTAL.fullmatch(name)
            ):
                found.append(
                    (Subject(syntax, name, name if nodes[0] is node else f"{holder}.mainEntity", node), True)
                )
    firsts = ((name, graph.whole(graph.all_of(name)[0])) for name in types if not _INCIDENTAL.fullmatch(name))
    return found + [(Subject(syntax, name, name, node), False) for name, node in firsts]


def _name(node: Entity, graph: Graph) -> str:
    names = [graph.plain(value) for key in ("name", "headline", "title") for value in graph.values(node, key)]
    return next((name for name in names if isinstance(name, str)), "")


def _share_in(name: str, titles: list[str]) -> float:
    """Of the name's words."""
    words = set(re.findall(r"\w+", name.casefold()))
    return len(words & set(re.findall(r"\w+", " ".join(titles).casefold()))) / len(words) if words else 0
