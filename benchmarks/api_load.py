"""The API workload: a first load, then a full pass."""

from benchmarks.api_data import COLUMNS, write_two_states
from benchmarks.contest import RECRAWL, Contender, Pass, Workload, recrawl_run
from benchmarks.lab import Lab
from benchmarks.tools import cached, peer

RECORDS = 200_000
PEERS = ("dlt", "dlt-parallel", "dlt-arrow", "floor")
SOURCE = r"""
table: companies
api:
  url: ORIGIN/1.json
  params: {updated_since: "${since}"}
  records: items
  paginate: {next: next, max_pages: 1000000}
  cursor: {field: updated_at}
deletes: {misses: 1}
key: [id]
fields:
  id: {type: integer}
  business_no: {pattern: '\d{10}'}
  name: {required: true, max_length: 199}
  email: {}
  city: {}
  status: {one_of: [active, dormant, closed]}
  employees: {type: integer, min: 0}
  revenue: {type: decimal}
  is_public: {type: boolean}
  updated_at: {type: timestamp}
"""
DESCRIPTION = """\
Records of 10 fields in pages of 1,000. Before the full pass 1% change and 0.1% are deleted. recrawl has
`deletes.misses: 1`, so that one pass flags them, and a `max_pages` that lets one run read any size.
dlt merges by its `cdc` strategy with `skip_unchanged_rows`, from uncompressed CSV files: `dlt` is its
`rest_api` source, `dlt-parallel` the same with a normaliser on each core, and `dlt-arrow` is fed pages that
Arrow parsed. The floor is `COPY` into a keyed table, and one `MERGE`, with no validation."""


def workload(lab: Lab, scale: float) -> Workload:
    size = max(round(RECORDS * scale), 1)
    data, url = cached(write_two_states, size), f"{lab.origin}/1.json"
    active, dlts = "SELECT * FROM companies WHERE is_active", "SELECT * FROM dlt.companies"
    passes = [
        Pass("first load", data / "before", data / "before" / "truth"),
        Pass("full pass", data / "after", data / "after" / "truth", ["--mode", "full"]),
    ]
    contenders = {
        RECRAWL: Contender(recrawl_run("api"), active),
        "dlt": Contender(peer("api_dlt.py", "rest", url), dlts),
        "dlt-parallel": Contender(peer("api_dlt.py", "parallel", url), dlts),
        "dlt-arrow": Contender(peer("api_dlt.py", "arrow", url), dlts),
        "floor": Contender(peer("api_floor.py", url), active),
    }
    source = SOURCE.replace("ORIGIN", lab.origin)
    return Workload("api", DESCRIPTION, size, "record", source, COLUMNS, passes, contenders)
