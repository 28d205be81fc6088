import os
import subprocess
from datetime import datetime

import pytest

from t3a.base.errors import InputError
from t3a.outputs import r_tables
from t3a.outputs.effort import Effort
from t3a.store import Results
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
    with Results.open(make_store(tmp_path / "results", cameras)) as results:

        def write(name, deployments=DEPLOYMENTS, **options):
            (path := tmp_path / "deployments.csv").write_text(deployments or "")
            effort = Effort(results, path if deployments else None)
            given = (results, effort) if name == "detection_history" else (effort,)
            getattr(r_tables, f"write_{name}")(*given, tmp_path / f"{name}.csv", **options)
            return rows_of(tmp_path / f"{name}.csv")

        yield write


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
    assert cells(table("effort_by_occasion", days=3)) == ["Creek 1 3 2", "Marsh 2 NA NA", "Ridge 3.5 2 NA"]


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
    assert done.stdout == "3 8 2 12 13.5 3 13.5 173", done.stderr
