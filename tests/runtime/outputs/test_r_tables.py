import os
import random
import subprocess
from datetime import datetime

import pytest

from t3a.base.errors import InputError
from t3a.outputs.formats import Options, write_format
from t3a.outputs.r_tables import UnreviewedError
from t3a.store import Results
from tests.reviews import review
from tests.runtime.outputs.survey import rows_of
from tests.runtime.web.report.stores import Shot, make_store

DEPLOYMENTS = """camera,station,start,end,outage_start,outage_end
left,Ridge,2024-05-01,2024-05-06,2024-05-03,2024-05-04
right,ridge,2024-05-01 12:00,2024-05-02,,
pond,Creek,2024-05-03,2024-05-08,,
mute,Marsh,2024-05-02,2024-05-03,,
"""


def shot(label, day, hour, minute=0, **options):
    return Shot(label, datetime(2024, 5, day, hour, minute), **options)


@pytest.fixture
def table(tmp_path):
    cameras = {
        "left": [
            *(shot("deer", 1, 20), shot("fox", 1, 20, 20), shot("deer", 1, 20, 40), shot("deer", 1, 20, 41)),
            *(shot("deer", 3, 12), shot("empty", 5, 1), shot("deer", 6, 23), shot("deer", 2, 2, source="file")),
        ],
        "right": [shot("deer", 1, 21)],
        "pond": [shot("fox", 8, 5), shot("deer", 9, 5)],
    }
    return tables_of(make_store(tmp_path / "results", cameras), DEPLOYMENTS, unreviewed="keep")


def tables_of(folder, usual, **defaults):
    def write(name, deployments=usual, days=None, **options):
        (path := folder.parent / "deployments.csv").write_text(deployments or "")
        format, out = name.removesuffix("_by_occasion").replace("_", "-"), folder.parent / f"{name}.csv"
        with Results.open(folder) as results:
            write_format(
                results,
                format,
                out,
                Options(deployments=path if deployments else None, occasion=days, **defaults | options),
            )
        return rows_of(out)

    return write


def cells(rows, *keys):
    return [" ".join(row[key] for key in keys or row) for row in rows]


def test_records_are_independent_by_species_and_station(table, caplog):
    rows = table("record_table", gap=1800)
    assert cells(rows, "Station", "Species", "DateTimeOriginal", "delta.time.mins", "n_images") == [
        "Creek fox 2024-05-08 05:00:00 0.0 1",
        "Ridge deer 2024-05-01 20:00:00 0.0 1",
        "Ridge deer 2024-05-01 20:40:00 40.0 3",  # the fox does not bridge these, and the other camera saw this one
        "Ridge deer 2024-05-06 23:00:00 7320.0 1",
        "Ridge fox 2024-05-01 20:20:00 0.0 1",
    ]
    assert "Left out 2 visits outside the deployments or in their outages, at left, pond" in caplog.text
    assert "Left out 1 visits whose files hold no capture time" in caplog.text
    assert len(table("record_table")) == 6
    assert {row["Station"] for row in table("record_table", None)} == {"left", "right", "pond"}


def test_effort_has_outages_and_the_camera_that_took_no_photo(table, caplog):
    assert cells(
        table("effort"), "Station", "Camera", "camera_days", "outage_days", "Problem1_from", "Problem1_to"
    ) == [
        "Creek pond 6 0 NA NA",
        "Marsh mute 2 0 NA NA",
        "Ridge left 4 2 2024-05-03 00:00:00 2024-05-04 23:59:59",
        "Ridge right 1.5 0 NA NA",
    ]
    assert "no photo of mute" in caplog.text
    assert cells(table("effort_by_occasion", days=3)) == ["Creek 1 3 2", "Marsh 2 NA NA", "Ridge 2 2 NA"]
    assert cells(table("effort"), "station_days") == ["6", "2", "4", "4"]


@pytest.mark.parametrize(
    ("rows", "days"),
    [
        ("left,2024-05-01,2024-05-02,,,,\nleft,2024-05-06,2024-05-10,,,,", "7 3"),
        ("left,2024-05-01,2024-05-10,2024-05-08,,,", "7 3"),
        ("left,2024-05-01,2024-05-10,2024-05-04,2024-05-05,2024-05-02,2024-05-07", "4 6"),
        ("left,2024-05-01,2024-05-10,2024-04-01,2024-05-01,2024-05-10,2024-06-01", "8 2"),
        ("left,2024-05-01,2024-05-10,2024-05-01,2024-05-10,,", "0 10"),
    ],
)
def test_outages_as_camtrapr_writes_them(table, rows, days):
    header = "Station,Setup_date,Retrieval_date,Problem1_from,Problem1_to,Problem2_from,Problem2_to"
    assert cells(table("effort", f"{header}\n{rows}\nright\npond\n"), "camera_days", "outage_days")[0] == days


def test_a_history_is_na_where_no_camera_ran(table):
    rows = table("detection_history", species="Deer", days=1)
    assert list(rows[0])[:2] == ["Station", "2024-05-01"]
    assert cells(rows) == ["Creek NA NA 0 0 0 0 0 0", "Marsh NA 0 0 NA NA NA NA NA", "Ridge 1 0 NA NA 0 1 NA NA"]
    assert cells(table("detection_history", species=None, days=7)) == [
        "Creek deer 0 0", "Marsh deer 0 NA", "Ridge deer 1 NA", "Creek fox 0 1", "Marsh fox 0 NA", "Ridge fox 1 NA",
    ]  # fmt: skip
    with pytest.raises(InputError, match="Did you mean 'deer'"):
        table("detection_history", species="dear", days=1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pond,", "pnod,", r"for the cameras pond \(under 'camera', its rows for 'pnod', 'mute' match none\)"),
        (",2024-05-03,2024-05-04", ",2024-05-04,2024-05-03", "line 2 has an outage that ends on 2024-05-03, before"),
        (",2024-05-03,2024-05-04", ",,2024-05-04", "Give its start too"),
        ("2024-05-08", "9999-12-31", "line 4: .* year"),
        ("2024-05-08", "2124-05-08", "the limit is 5,000"),
    ],
)
def test_unclear_deployments_are_refused(table, old, new, message):
    with pytest.raises(InputError, match=message):
        table("detection_history", DEPLOYMENTS.replace(old, new), species="deer", days=1)


WEEK = "camera,start,end\ngate,2024-05-01,2024-05-05\n"


@pytest.fixture
def week(tmp_path):
    """Deer: confirmed on the 1st, guessed twice on the 2nd, uncertain on the 3rd, and a fox in truth on the 4th."""
    shots = [shot("deer", 1, 8, correction="deer"), shot("deer", 2, 8, confidence=0.8), shot("deer", 2, 9)]
    shots += [shot("deer", 3, 8, confidence=0.4), shot("deer", 4, 8, correction="fox"), shot("deer", 1, 9)]
    shots += [shot("deer", 5, 8, correction="unknown"), shot("empty", 5, 9)]
    shots[3].uncertain = True
    return shots, tables_of(make_store(tmp_path / "results", {"gate": shots}), WEEK)


@pytest.mark.parametrize(
    ("unreviewed", "history", "records"),
    [
        ("drop", "1 0 0 0 0", "01 2"),
        ("keep", "1 1 NA 0 0", "01 2, 01 1, 02 1, 02 1"),
        ("mark", "2 1 1 0 0", "01 2, 01 1, 02 1, 02 1, 03 1"),
    ],
)
def test_guesses_stay_apart_from_facts(week, unreviewed, history, records):
    _, table = week
    assert cells(table("detection_history", species="deer", unreviewed=unreviewed)) == [f"gate {history}"]
    *deer, fox = cells(table("record_table", unreviewed=unreviewed), "Date", "certainty")
    assert (", ".join(deer).replace("2024-05-", ""), fox) == (records, "2024-05-04 2")


def test_the_reviews_that_a_refusal_asks_for_come_first_and_settle_it(week, tmp_path):
    shots, table = week
    with pytest.raises(UnreviewedError, match=r"3 unreviewed visits.* 2 reviews would settle it") as caught:
        table("detection_history")
    assert (caught.value.reviews, caught.value.visits, list(tmp_path.glob("detection*"))) == (2, 3, [])
    assert cells(table("detection_history", species="fox")) == ["gate 0 0 0 1 0"]
    rows = table("visits", order="confirm")
    assert [row["best_id"] for row in rows if row["needed"] == "true"] == [shots[2].id, shots[3].id]
    review(tmp_path / "results", [(row["visit"], "deer") for row in rows[:2]])
    assert cells(table("detection_history", species="deer")) == ["gate 1 1 1 0 0"]
    with pytest.raises(UnreviewedError, match="2 reviews"):
        table("record_table")
    assert cells(table("record_table", gap=7200), "Date", "Time")[:2] == ["2024-05-01 08:00:00", "2024-05-02 09:00:00"]


def test_a_guess_that_joins_two_confirmed_records_needs_a_review(tmp_path):
    shots = [shot("deer", 1, 8, correction="deer"), shot("deer", 1, 8, 20), shot("deer", 1, 8, 40, correction="deer")]
    with pytest.raises(UnreviewedError, match="1 review would"):
        tables_of(make_store(tmp_path / "results", {"gate": shots}), WEEK)("record_table", gap=1800)


def test_after_the_presences_come_the_likeliest_misses(tmp_path):
    shots = [shot("deer", 1, 8), shot("deer", 1, 9, confidence=0.6), shot("empty", 1, 10), shot("empty", 2, 10)]
    shots += [shot("empty", 3, 10, confidence=0.6)]
    for one in shots[2:]:
        one.top = (("empty", one.confidence), ("deer", 1 - one.confidence))
    rows = tables_of(make_store(tmp_path / "results", {"gate": shots}), WEEK)("visits", order="confirm")
    assert [row["best_id"] for row in rows] == [shots[at].id for at in (0, 4, 3, 1, 2)]


def test_what_nobody_could_see_is_na(tmp_path, caplog):
    cameras = {
        "blind": [shot("deer", 2, 8, source="file")],
        "broken": [shot(None, 2, 8)],
        "mixed": [shot("fox", 1, 8), shot("deer", 2, 8, source="file")],
    }
    dates = "camera,start,end\n" + "".join(f"{name},2024-05-01,2024-05-02\n" for name in (*cameras, "quiet"))
    table = tables_of(make_store(tmp_path / "results", cameras), dates, unreviewed="keep")
    assert cells(table("detection_history", species="fox")) == ["blind NA NA", "broken NA NA", "mixed 1 0", "quiet 0 0"]
    assert cells(table("detection_history", species="deer"))[2] == "mixed NA NA"
    assert cells(table("effort"), "camera_days") == ["0", "0", "2", "2"]
    assert cells(table("effort", days=2)) == ["blind NA", "broken NA", "mixed 2", "quiet 2"]
    assert cells(table("detection_history", None, species="fox")) == ["blind NA", "broken NA", "mixed 1"]
    assert "blind counts as not running" in caplog.text


@pytest.mark.parametrize("seed", range(4))
def test_no_gap_removes_a_species(tmp_path, seed):
    chance, shots, seconds = random.Random(seed), [], 0
    for _ in range(60):
        seconds += chance.choice([1, 1, 20, 1200])
        shots.append(
            Shot(chance.choice(["deer"] * 4 + ["fox", "person", "empty"]), seconds, confidence=chance.uniform(0.5, 1))
        )
        shots[-1].correction = chance.choice([None] * 15 + ["fox"])
    table = tables_of(make_store(tmp_path / "results", {"gate": shots}), WEEK)
    own = [row for row in table("visits") if row["label"] != "empty"]
    for gap in (0, 5, 1800, 1e9):
        rows = table("visits", gap=gap)
        for one in own:
            alike = [row for row in rows if row["label"] == one["label"] and row["reviewed"] >= one["reviewed"]]
            assert any(row["start"] <= one["end"] and one["start"] <= row["end"] for row in alike)


LOAD = """
suppressMessages(library(unmarked))
read <- function(name) as.matrix(read.csv(name, row.names = 1))
frame <- unmarkedFrameOccu(read("detection_history.csv"), obsCovs = list(effort = read("effort_by_occasion.csv")))
fit <- suppressWarnings(occu(~1 ~1, frame, se = FALSE))
records <- read.csv("record_table.csv")
days <- difftime(as.POSIXct(records$DateTimeOriginal, "UTC", "%Y-%m-%d %H:%M:%S"), as.POSIXct("2024-05-01", "UTC"))
cat(dim(getY(frame)), sum(getY(frame), na.rm = TRUE), sum(is.na(getY(frame))), sum(obsCovs(frame), na.rm = TRUE),
    sampleSize(fit), sum(read.csv("effort.csv")$camera_days), round(max(as.numeric(days, units = "hours"))))
"""


def test_unmarked_fits_a_model_to_them(table, tmp_path):
    if not (rscript := os.environ.get("T3A_RSCRIPT")):
        pytest.skip("T3A_RSCRIPT does not name an Rscript that has the package unmarked")
    table("record_table"), table("effort"), table("effort_by_occasion", days=1)
    table("detection_history", species="deer", days=1)
    done = subprocess.run([rscript, "-"], input=LOAD, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout == "3 8 2 12 12 3 13.5 173", done.stderr
