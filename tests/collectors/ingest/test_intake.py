from collectors.ingest import intake
from ledger import limits
from ledger.write.incoming import Incoming
from store.objects import ObjectStore


def test_masked_lines_past_the_limit_are_counted_over_all_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MASKED_LINES_LISTED", 3)
    log = tmp_path / "vllm.log"
    log.write_text(("." * 9999 + "\nGET /v1/models?api_key=abc123\n") * 400)
    file = intake.take_in(Incoming(ObjectStore(tmp_path, tmp_path)), log)
    assert (file.masked_lines, file.masked_more) == ([2, 4, 6], 397)
