"""Seeded lives of a blog whose feed shows its latest posts, against what any reader would expect."""

import os
import random
from dataclasses import dataclass

import pytest

from tests.support.server import Reply

# `LIVES=500` plays that many. The others here have found faults.
SEEDS = range(int(os.environ["LIVES"])) if "LIVES" in os.environ else [2, 8, 40, 63, 144, 221]
SHOWN = 3
LOUD = ("deletes_held", "drift_found", "key_clash", "rows_unconfirmed", "field_vanished")


@dataclass
class Post:
    id: int
    path: str
    edits: int = 0
    is_live: bool = True

    @property
    def title(self):
        return f"Post {self.id}, edit {self.edits}"

    @property
    def page(self):
        head = f"<title>{self.title}</title><link rel=canonical href={self.path}>"
        return f"{head}<h1>Heading {self.id}</h1><p>Text {self.id}.{self.edits}</p>"


class Blog:
    def __init__(self, rng, web, url):
        self._rng, self._web, self._url = rng, web, url
        self.tracker = ""
        self.posts, self._former, self._paths = [], {}, (f"/p{number}" for number in range(999))

    @property
    def live(self):
        return [post for post in self.posts if post.is_live]

    def _free_path(self, is_shown=True):
        """Often one that another post has had. Only the feed can tell of that."""
        used = {post.path for post in self.posts} | self._former.keys()
        free = sorted(used - {post.path for post in self.live})
        return self._rng.choice(free) if is_shown and free and self._rng.random() < 0.5 else next(self._paths)

    def write(self):
        self.posts.append(Post(len(self.posts), self._free_path()))

    def edit(self):
        self._rng.choice(self.live).edits += 1

    def delete(self):
        if len(self.live) > 2:
            self._rng.choice(self.live).is_live = False

    def restore(self):
        for post in self.posts:
            if post.path not in (other.path for other in self.live):
                post.is_live = True
                return

    def rename(self, redirects=False):
        post = self._rng.choice(self.live)
        old, post.path = post.path, self._free_path(post in self.live[-SHOWN:])
        self._former[old] = post if redirects else None

    def move(self):
        self.rename(redirects=True)

    def track(self):
        """The feed's links begin or cease to be redirects or copies."""
        self.tracker = self._rng.choice(["", "?go", "?ref=rss"])

    def publish(self):
        web, url = self._web, self._url
        web.clear()
        self._former.update((post.path, None) for post in self.live if post.path in self._former)
        moved = {path: post.path for path, post in self._former.items() if post and post.is_live}
        web.update({path: Reply("", 301, {"Location": to}) for path, to in moved.items()})
        for post in self.live:
            web[post.path] = web[f"{post.path}?ref=rss"] = post.page
            web[f"{post.path}?go"] = Reply("", 301, {"Location": post.path})
        web.update(
            {
                path + tail: web[path]
                for path in moved
                for tail in ("?go", "?ref=rss")
                if path + tail not in web
            }
        )
        items = "".join(
            f"<item><title>{post.title}</title><guid isPermaLink='false'>e{post.id}</guid>"
            f"<link>{url}{post.path}{self.tracker}</link>"
            f"<pubDate>{post.id + 1:02} Jan 2026 08:00:00 GMT</pubDate></item>"
            for post in reversed(self.live[-SHOWN:])
        )
        web["/feed.xml"] = f'<rss version="2.0"><channel>{items}</channel></rss>'
        web["/map.txt"] = "".join(f"{url}{post.path}\n" for post in self.live)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_entry_has_one_row_and_no_row_mixes_two_posts(seed, web, server, make_source, run, sql, notes):
    rng = random.Random(seed)
    key, sitemaps = "key: guid" * (seed % 2), f"sitemaps: {server.url}/map.txt" * (seed % 4 == 2)
    source = make_source(
        f"site: {{feeds: {server.url}/feed.xml, audit: 0, {sitemaps}}}\n{key}\n"
        "fields: {guid: {feed: id}, title: {feed: title}, heading: {css: h1}, text: {css: p}}"
    )
    blog, story = Blog(rng, web, server.url), []
    for step in ["write"] * 3 + rng.choices(
        ["write", "write", "edit", "delete", "restore", "rename", "move", "track"], k=8
    ):
        getattr(blog, step)()
        blog.publish()
        if len(blog.posts) >= 3:
            run(source, mode := rng.choice(["incremental", "full"]))
            story.append((step, mode, [f"{post.id}{post.path}" for post in blog.live]))
    report = [run(source, "full") for _ in range(2)][-1]
    assert "".join(notes(report, kind) for kind in LOUD) == "", str(story)
    rows = sql("SELECT guid, title, heading, text FROM things WHERE is_active AND guid IS NOT NULL")
    for post in blog.live[-SHOWN:]:
        right = (f"e{post.id}", post.title, f"Heading {post.id}", f"Text {post.id}.{post.edits}")
        assert [row for row in rows if row[0] == right[0]] == [right], str(story)
    assert [row for row in rows if row[2] != f"Heading {row[0][1:]}"] == [], str(story)
    assert len({row[0] for row in rows}) == len(rows), str(story)
