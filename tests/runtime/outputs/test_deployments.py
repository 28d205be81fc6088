"""Sheets of deployments as they are kept in the field."""

import pytest

from t3a.base.errors import InputError
from t3a.outputs.deployments import read_deployments
from t3a.outputs.effort import running

MAY = "2024-05-01,2024-05-28"


@pytest.fixture
def days(tmp_path):
    def read(*lines, cameras=("north",)):
        (path := tmp_path / "deployments.csv").write_text("\n".join(lines))
        found = read_deployments(path, dict.fromkeys(cameras, False), missing := [], placed=False)
        assert not missing
        ids = [one.id for places in found.values() for one in places]
        assert len(set(ids)) == len(ids)
        spans = (running(places) for places in found.values())
        return [round(sum((end - start).total_seconds() for start, end in its) / 86400, 2) for its in spans]

    return read


@pytest.mark.parametrize(
    ("lines", "right"),
    [
        (["Site,Date set,Date collected", f"north,{MAY}"], 28),
        (["Site,Date set,Time set,Date collected,Time collected", "north,1 May 2024,6:00 PM,28 May 2024,NA"], 27.25),
        (["camera,start,Start_Time,end,End_Time", "north,2024-05-01 00:00:00,600,2024-05-28,18h00"], 27.5),
        (["camera,start time,end time", "north,2024-05-01 12,2024-05-28 6 PM"], 27.25),
        (["camera,start,end", "north,2024-05-14,2024-05-28", "north,2024-05-01,2024-05-14"], 28),
        (["camera,start,end", "north,2024-05-01,2024-05-14", "north,2024-05-14 10:00,2024-05-28"], 28),
        (["camera,deployment,start,end", "north,1,2024-05-01,2024-05-13", "north,1,2024-05-15,2024-05-28"], 27),
        (["Station,Camera,start,end", f"north,SN-4411,{MAY}"], 28),
    ],
)
def test_the_days_of_a_camera(days, caplog, lines, right):
    assert days(*lines) == [right] and not caplog.text


@pytest.mark.parametrize("names", [("north/A", "north/B", "south/A"), ("North_A", "North_B", "South_A")])
def test_cameras_may_be_named_within_their_station(days, names):
    rows = f"north,A,1,{MAY}", "north,B,1,2024-05-01,2024-05-14", f"south,A,1,{MAY}"
    assert days("Station,Camera,deployment,Setup_date,Retrieval_date", *rows, cameras=names) == [28, 14, 28]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["Station,DeployDate,CheckDate", f"north,{MAY}"], "under 'DeployDate', 'CheckDate', but no column 'start' or"),
        (["Station,start,Abbau", "north,01.05.2024,28.05.2024"], "under 'Abbau', but no column 'end'"),
        (["camera,start,end,outage_start,outage_end", f"north,{MAY},2023-05-10,2023-05-16"], "line 2 .* outside"),
        (["camera,start,end,outage_start", f"north,{MAY},2025-05-10"], "line 2 .* outside"),
        (["camera,start,end", f"north,{MAY}", ",2024-06-01,2024-06-09"], "line 3 has dates, but nothing under"),
        (["camera,site,start,end", "north,a,2024-05-01,2024-05-14", "north,b,2024-05-14,2024-05-28"], "overlap"),
        (["camera,start,end", "north,2024-05-01,2024-05-15", "north,2024-05-14,2024-05-28"], "overlap"),
    ],
)
def test_what_would_leave_the_effort_wrong_is_refused(days, lines, message):
    with pytest.raises(InputError, match=message):
        days(*lines)


def test_dates_and_times_that_are_not_used_are_named(days, caplog):
    assert days("camera,start,end,failed,mended,hour,notes", f"north,{MAY},2024-05-10,2024-05-16,12:00,wet") == [28]
    assert "dates under 'failed', 'mended' are not" in caplog.text and "times under 'hour' are not" in caplog.text
