import json
import math
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.services import SECRET

pytestmark = pytest.mark.slow

TODAY = datetime.now(UTC).astimezone(ZoneInfo("Asia/Seoul")).date()


class OpenDart:
    """Whole days, both ends included; newest first; errors in a 200; the last page repeats."""

    def __init__(self):
        self.filings = {}
        self.quota = math.inf
        self.key = SECRET

    def file(self, day, count=1):
        for _ in range(count):
            number = f"{day:%Y%m%d}{len(self.filings):06}"
            self.filings[number] = {
                "corp_code": "00126380",
                "corp_name": "한빛전자",
                "stock_code": "005930" if len(self.filings) % 2 else "",
                "corp_cls": "Y",
                "report_nm": "분기보고서",
                "rcept_no": number,
                "rcept_dt": f"{day:%Y%m%d}",
                "rm": "",
            }
        return self.filings[number]

    def rows(self):
        return sorted(
            (number, each["stock_code"] or None, date.fromisoformat(each["rcept_dt"]), each["rm"] or None)
            for number, each in self.filings.items()
        )

    def __call__(self, seen):
        return json.dumps(self.answer(seen.query), ensure_ascii=False).encode()

    def answer(self, query):
        self.quota -= 1
        if query.get("crtfc_key") != self.key:
            return {"status": "010", "message": "등록되지 않은 키입니다."}
        if self.quota < 0:
            return {"status": "020", "message": "요청 제한을 초과하였습니다."}
        first, last = query["bgn_de"], query["end_de"]
        if len(first + last) != 16 or (date.fromisoformat(last) - date.fromisoformat(first)).days > 89:
            return {"status": "100", "message": "검색기간은 3개월만 가능합니다."}
        found = [each for _, each in sorted(self.filings.items()) if first <= each["rcept_dt"] <= last][::-1]
        if not found:
            return {"status": "013", "message": "조회된 데이타가 없습니다."}
        size = min(int(query.get("page_count", 10)), 100)
        pages = math.ceil(len(found) / size)
        page = min(int(query.get("page_no", 1)), pages)
        counts = {"page_no": page, "page_count": size, "total_count": len(found), "total_page": pages}
        return {"status": "000", "message": "정상", **counts, "list": found[(page - 1) * size :][:size]}


COLUMNS = "rcept_no, stock_code, rcept_dt, remarks"


@pytest.fixture
def dart(server):
    dart = OpenDart()
    for days in range(120):
        dart.file(date(2025, 1, 1) + timedelta(days))
    dart.file(TODAY - timedelta(20), 230)
    dart.file(TODAY, 3)
    server.route("/api/list.json", dart)
    return dart


def test_filings(recipe, dart, server):
    filings = recipe("opendart")
    filings.run()
    assert filings.rows(COLUMNS) == dart.rows()

    dart.filings[max(dart.filings)]["rm"] = "정"
    dart.file(TODAY)
    server.log.clear()
    filings.run()
    assert filings.rows(COLUMNS) == dart.rows()
    assert len(server.log) == 1

    del dart.filings[min(dart.filings)]
    dart.filings[min(dart.filings)]["rm"] = "철"
    filings.two_full_passes()
    assert filings.rows(COLUMNS) == dart.rows()


def test_a_first_load_spread_over_several_days_quotas(recipe, dart):
    filings = recipe("opendart")
    dart.quota = 4
    assert "020" in filings.run(expect="incomplete").error
    dart.quota = math.inf
    filings.run()
    assert filings.rows(COLUMNS) == dart.rows()


def test_a_wrong_key_fails_with_the_servers_words(recipe, dart):
    dart.key = "another"
    assert "등록되지 않은 키" in recipe("opendart").run(expect="failed").error
