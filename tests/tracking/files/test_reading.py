"""Each file is written from one known path, in the way that its format or its author would."""

from pathlib import Path

import numpy as np
import pytest

import dynamatch as dm

N = 40
FRAME = np.arange(N)
X = np.round(1200 + 300 * np.sin(FRAME / 5), 2)
Y = np.round(400 + 90 * np.cos(FRAME / 3), 2)
POINTS = np.column_stack([X, Y])
SHARED = Path(__file__).parents[4] / "shared" / "tracks"


def rows(*templates):
    """A line per frame and template, in which w and h are a box's size, and l, u, r and b its edges."""
    lines = []
    for f, x, y in zip(FRAME, X, Y, strict=True):
        w, h = 20 + 2 * (f % 3), 40 + 2 * (f % 4)
        edges = {"l": x - w / 2, "u": y - h / 2, "r": x + w / 2, "b": y + h / 2}
        values = {
            "f": f,
            "t": f / 25,
            "ms": 40 * f,
            "s": f // 25,
            "part": f % 25,
            "cs": 4 * (f % 25),
            "x": x,
            "y": y,
            "w": w,
            "h": h,
            **edges,
        }
        lines += [template.format(**values) + "\n" for template in templates]
    return "".join(lines)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "track.txt"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return dm.read_track(path, **options)

    return read


PLAIN = "t,x,y\n" + rows("{t},{x},{y}")
FPS = {"fps": 25}
DEEPLABCUT = "scorer" + ",net" * 6 + "\n{}bodyparts,{}\ncoords" + ",x,y,likelihood" * 2 + "\n"
FORMATS = {
    "MOT": (rows("{f},1,5,5,9,9,1,-1,-1,-1", "{f},2,{l},{u},{w},{h},1,-1,-1,-1"), {"id": 2, **FPS}),
    "MOT17": (rows("{f},1,5,5,9,9,0,7,1") + rows("{f},2,{l},{u},{w},{h},1,1,0.2"), {"id": "2", **FPS}),
    "MOT, six columns": (rows("{f},4,{l},{u},{w},{h}"), FPS),
    "MOT detections": (rows("{f},-1,{l},{u},{w},{h},31.5,-1,-1,-1"), FPS),
    "MOT with a header": (
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n" + rows("{f},1,{l},{u},{w},{h},1,-1,-1,-1"),
        FPS,
    ),
    "OTB": (rows("{l}\t{u}\t{w}\t{h}"), FPS),
    "OTB, aligned": (rows("  {l:9.2f} {u:9.2f} {w:4} {h:4} "), FPS),
    "named box": ("x,y,w,h\n" + rows("{l},{u},{w},{h}"), FPS),
    "centred box": ("cx,cy,w,h\n" + rows("{x},{y},{w},{h}"), FPS),
    "corners": ("frame,x1,y1,x2,y2,conf\n" + rows("{f},{l},{u},{r},{b},0.5"), FPS),
    "min and max": ("xmin,xmax,ymin,ymax\n" + rows("{l},{r},{u},{b}"), FPS),
    "ETH": (rows("{f}0\t1.0\t3.5\t{t}", "{f}0\t2.0\t{x}\t{y}"), {"id": 2, "fps": 250}),
    "ETH by id": (rows("{f} 1 3.5 {t}") + rows("{f} 2 {x} {y}"), {"id": 2.0, **FPS}),
    "obsmat": (rows("   {f:e}   1.0e+00   {x:e}   0.0e+00   {y:e}   1.6e+00   0.0e+00   1.7e-01"), FPS),
    "TUM": ("# ground truth\n# timestamp tx ty tz qx qy qz qw\n" + rows("{t} {x} {y} 1 0 0.6 0 0.8"), {}),
    "TUM, bare": (rows("{t} {x} {y} 0 0 0 0 1"), {"fps": 3}),
    "EuRoC": (
        "#timestamp [ns], p_RS_R_x [m], p_RS_R_y [m], q_RS_x [], q_RS_y [], v_RS_R_x [m s^-1], v_RS_R_y\n"
        + rows("{ms}000000,{x},{y},0,0,1,1"),
        {},
    ),
    "DeepLabCut": (
        DEEPLABCUT.format("", "nose,nose,nose,tail,tail,tail") + rows("{f},1,2,0.1,{x},{y},0.99"),
        {"id": "Tail", **FPS},
    ),
    "DeepLabCut, two animals": (
        DEEPLABCUT.format("individuals,a,a,a,b,b,b\n", "nose," * 5 + "nose") + rows("{f},,,,{x},{y},0.99"),
        {"id": "b/nose", **FPS},
    ),
    "DeepLabCut labels": (
        "scorer,,,me,me\nbodyparts,,,nose,nose\ncoords,,,x,y\n"
        + rows("labeled-data,m4,img{f:03}.png,{x},{y}"),
        FPS,
    ),
    "SLEAP": (
        "track,frame_idx,instance.score,nose.x,nose.y,nose.score,ear.x,ear.y,ear.score\n"
        + rows("one,{f},1,1,2,1,3,4,1", "two,{f},1,1,2,0.1,{x},{y},1"),
        {"id": "two/ear", **FPS},
    ),
    "TrackNet": ("Frame,Visibility,X,Y\n" + rows("{f},1,{x},{y}"), FPS),
    "TrackNet with a coarse clock": ("Frame,X,Y,Time\n" + rows("{f},{x},{y},00:00:01"), FPS),
    "TrackNet tennis": (
        "file name,visibility,x-coordinate,y-coordinate,status\n" + rows("{f:04}.jpg,2,{x},{y},0"),
        FPS,
    ),
    "Tracker": ("mass_A\nt\tx\ty\tv_{x}\tv_{y}\n" + rows("{t:E}\t{x:E}\t{y:E}\t\t"), {}),
    "Tracker, decimal comma": ("Masse A\nt;x;y;\n" + rows("{t:E};{x:E};{y:E};").replace(".", ","), {}),
    "Tracker, two masses": (
        "#multi:\n,mass A,,mass B,,\nt,x,y,x,y,\n" + rows("{t},1,2,{x},{y},"),
        {"id": "mass B"},
    ),
    "Tracker, a clock each": ("A\t\t\tB\nt\tx\ty\tt\tx\ty\n" + rows("{f}\t1\t2\t{t}\t{x}\t{y}"), {"id": "B"}),
    "TrackMate": (
        "ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_T\nSpot ID,Track ID,X,Y,T\n,,(micron),(micron),(msec)\n"
        + rows("{f},0,{x},{y},{ms}"),
        {},
    ),
    "rostopic": ("%time,field.point.x,field.point.y\n" + rows("{ms}000000,{x},{y}"), {"time_unit": "ns"}),
    "side by side": ("t,Ball X,Ball Y,x_bat,y_bat\n" + rows("{t},1,2,{x},{y}"), {"id": "bat"}),
    "velocity first": ("t,vx,vy,posX,posY\n" + rows("{t},1,2,{x},{y}"), {}),
    "row counter": ("id,t,y,x\n" + rows("{f},{t},{y},{x}"), {}),
    "two columns": (rows("{x},{y}"), FPS),
    "three columns": (rows("{t} {x} {y}"), {}),
    "four columns": (rows("{t} {x} {y} -{t}"), {}),
    "chosen by name": ("a,b,c\n" + rows("{y},{t},{x}"), {"columns": ("b", "c", "a")}),
    "chosen by number": (rows("7,{y},{x},{f},1"), {"columns": "frame=4,x=3,y=2", **FPS}),
    "chosen box": (rows("7,{l},{u},{w},{h}"), {"columns": "left=2,top=3,width=4,height=5", **FPS}),
    "chosen id": ("t,x,y,k\n" + rows("{t},1,2,a", "{t},{x},{y},b"), {"columns": {"id": "k"}, "id": "b"}),
    "milliseconds": ("timeMs,x,y\n" + rows("{ms},{x},{y}"), {"fps": 7}),
    "unit with a slash": ("t/ms,x/mm,y/mm\n" + rows("{ms},{x},{y}"), {}),
    "unit after a space": ("time (ms) x (px) y (px)\n" + rows("{ms} {x} {y}"), {}),
    "row of units": ("time,x,y\nms,px,px\n" + rows("{ms},{x},{y}"), {}),
    "unit given": ("time,x,y\n" + rows("{ms},{x},{y}"), {"time_unit": "ms"}),
    "unit settled by fps": ("time,x,y\n" + rows("{ms},{x},{y}"), FPS),
    "Unix milliseconds": ("timestamp,x,y\n" + rows("170000000{ms:04},{x},{y}"), {}),
    "dates": ("time,x,y\n" + rows("2024-05-31 12:00:{t:06.3f},{x},{y}"), {}),
    "clock readings": ("time,x,y\n" + rows("0:{t:06.3f},{x},{y}"), {}),
    "Windows": ("\ufeff" + PLAIN.replace("\n", "\r\n"), {}),
    "Latin-1 title": ("Vidéo\n".encode("latin-1") + PLAIN.encode(), {}),
    "titles": ('sep=,\n"Run 3\nRate,25,Width,640\n,,\n' + PLAIN + ",,\n\n", {}),
    "title over boxes": ("Run 3,,,\n,,,\n" + rows("{l},{u},{w},{h}"), FPS),
    "comments": ("# t, x, y\n" + rows("{t} {x} {y}", "# a b c d e"), {}),
    "quoted decimal commas": ("t,x,y\n" + rows('"{t}","{x}","{y}"').replace(".", ","), {}),
    "decimal commas and spaces": (rows("{t} {x} {y}").replace(".", ","), {}),
    "a note on two lines": ("t,x,y,note\n" + rows("{t},{x},{y},").replace(",\n", ',"a\nb"\n', 1), {}),
    "newest first": ("t,x,y\n" + "".join(PLAIN.splitlines(True)[:0:-1]), {}),
    "local dates": ("time,x,y\n" + rows("01/02/2024 12:00:{t:06.3f},{x},{y}"), {}),
    "seconds at another rate": ("Sample no.,Time,X,Y\n" + rows("{f},{t},{x},{y}"), {"fps": 50}),
    "seconds beside frames": ("frame,time,x,y\n" + rows("{f},{t},{x},{y}"), {"fps": 50}),
    "hundredths": ("time (1/100 s),x,y\n" + "".join(f"{4 * f},{X[f]},{Y[f]}\n" for f in FRAME), {}),
    "Kinovea": (
        "#Kinovea\n#T X Y\n" + rows("0:00:{s:02}:{cs:02} 1 2 ") + "\n" + rows("0:00:{s:02}:{cs:02} {x} {y} "),
        {"id": 2, **FPS},
    ),
    "timecode": ("time,x,y\n" + rows("01:00:{s:02}:{part:02},{x},{y}"), FPS),
    "a name over two columns": (
        ",,,Home,,Home,,,\n,,,7,,9,,,\nPeriod,Frame,Time [s],P7,,P9,,Ball,\n"
        + rows("1,{f},{t},1,2,3,4,{x},{y}"),
        {"id": "Ball"},
    ),
    "numbered parts": (
        DEEPLABCUT.format("", "1,1,1,2,2,2") + rows("{f},1,2,0.1,{x},{y},0.99"),
        {"id": 2, **FPS},
    ),
    "boxes side by side": (
        "Team,0,0,0,0,1,1,1,1\nPlayer,4,4,4,4,6,6,6,6\nAttributes"
        + ",bb_height,bb_left,bb_top,bb_width" * 2
        + "\nframe,,,,,,,,\n"
        + rows("{f},1,2,3,4,{h},{l},{u},{w}"),
        {"id": "1/6", **FPS},
    ),
    "markers by letter": (
        "frame,A.x,A.y,B.x,B.y,C.x,C.y\n" + rows("{f},{x},{y},1,2,3,4"),
        {"id": "A", **FPS},
    ),
    "a part beside the centre": ("t,x,y,nose_x,nose_y\n" + rows("{t},1,2,{x},{y}"), {"id": "nose"}),
    "a path as id": ("id,t,x,y\n" + rows("a/b,{t},1,2", "a/c,{t},{x},{y}"), {"id": "a/c"}),
    "commas, then tabs": (rows("{l},{u},{w},{h}").replace(",", "\t").replace("\t", ",", 3 * 15), FPS),
    "spaces, then commas": (rows("{l},{u},{w},{h}").replace(",", " ", 3 * 30), FPS),
    "grouped thousands": ("t\tx\ty\n" + rows("{t}\t{x:,.2f}\t{y}"), {}),
    "every row twice": ("t,x,y\n" + rows("{t},{x},{y}", "{t},{x},{y}"), {}),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_track(read, name):
    text, options = FORMATS[name]
    track = read(text, **options)
    np.testing.assert_allclose(track.times - track.times[0], FRAME / 25, atol=1e-6)
    np.testing.assert_allclose(track.positions, POINTS, atol=1e-3)


REFUSALS = {
    "no rate": (rows("{x},{y}"), {}, "--fps"),
    "no unit": ("time,x,y\n" + rows("{ms},{x},{y}"), {}, "steps by 40.*--time-unit.*--fps"),
    "unit without a time": (rows("{x},{y}"), {"time_unit": "s"}, "--time-unit needs a time column"),
    "unknown unit": (PLAIN, {"time_unit": "weeks"}, "--time-unit must be"),
    "bad rate": (PLAIN, {"fps": 0}, "fps must be"),
    "several ids": (FORMATS["MOT"][0], FPS, r"2 tracks.* 1 \(40 rows\), 2 \(40 rows\).*--id"),
    "several parts": (FORMATS["DeepLabCut"][0], FPS, "nose, tail.*--id"),
    "unknown id": (FORMATS["MOT"][0], {"id": 9}, "no track '9'"),
    "needless id": (PLAIN, {"id": 9}, "Leave out --id"),
    "unnamed id": (FORMATS["chosen id"][0], {}, "line 3 .*--columns id="),
    "unknown names": ("a,b,c\n" + rows("{t},{x},{y}"), {}, r"\(a, b, c\).*--columns"),
    "box or time": (rows("{f},{x},{y},{w}"), FPS, "fit no one format.*--columns"),
    "unknown column": (PLAIN, {"columns": "x,z"}, "'z'.*t, x, y"),
    "column zero": (PLAIN, {"columns": (0, 1)}, "columns are 1 to 3"),
    "column twice": (PLAIN, {"columns": "x,x"}, "twice"),
    "half a position": (PLAIN, {"columns": "x=2"}, "needs x and y"),
    "dirty cell": (PLAIN + "\n9,about 3,4\n", {}, "line 43, column 2: 'about 3'"),
    "dirty first cell": ("t,x,y\n-1,oops,4\n" + PLAIN[6:], {}, "line 2, column 2"),
    "long row": (PLAIN + "9,1,234,5\n", {}, "line 42 has more cells"),
    "long first row": ("t,x,y\n-1,1,234,5\n" + PLAIN[6:], {}, "line 2 has more cells"),
    "commas for both": ("t,x,y\n" + rows("{t},{x},{y}").replace(".", ","), {}, "decimal commas"),
    "names with spaces": ("frame no x y z w\n" + rows("{f} {x} {y} 1 2"), FPS, "--columns"),
    "thousands": ("x\ty\n998\t5\n1,002\t6\n", FPS, "'1,002' is not a plain number"),
    "clock restarts": (PLAIN + "0.01,1,2\n", {}, "backwards at line 42"),
    "no date": ("time,x,y\n" + rows("at {f},{x},{y}"), {}, "line 2.*date such as"),
    "a rate that fits no unit": ("time,x,y\n" + rows("{ms},{x},{y}"), {"fps": 10}, "--fps 10.*--time-unit"),
    "a box in one cell": ("frame,box\n" + rows('{f},"[{l}, {u}, {r}, {b}]"'), FPS, "'box' holds sev.*Split"),
    "markers A and B": (FORMATS["markers by letter"][0], FPS, "3 tracks: A, B, C"),
    "only velocities": ("t,vx,vy\n" + rows("{t},{x},{y}"), {}, "are named as x and y"),
    "two blocks": (FORMATS["Kinovea"][0], FPS, "2 tracks"),
    "two blocks by rows": (FORMATS["Kinovea"][0], {"columns": "time=", **FPS}, "2 tracks"),
    "two boxes": (FORMATS["boxes side by side"][0], FPS, "2 tracks: 0/4, 1/6"),
    "long ids": (
        "id,t,x,y\n" + rows("a" * 90 + "1,{t},1,2", "a" * 90 + "2,{t},3,4"),
        {},
        r"a1 \(40.*a2 \(40",
    ),
    "timecode without a rate": (FORMATS["timecode"][0], {}, "may count frames.*--fps"),
    "a mark of two meanings": ("t;x;y\n0,5;1.200;2\n1,5;1.300;2\n", {}, "'1.200' is not a plain number"),
    "UTF-16": (PLAIN.encode("utf-16"), {}, "UTF-8"),
    "empty": ("", {}, "no rows of numbers"),
    "header only": ("t,x,y\n", {}, "no rows of numbers"),
    "never seen": ("frame,x,y\n" + rows("{f},0,0"), FPS, "fewer than two positions.*40 marked 0,0"),
    "long line": ("1," * 600_000, {}, "limit of 1,048,576 characters"),
    "long": ("1,2\n" * 10_000_001, {}, "limit of 10,000,000 lines"),
    "wide": ("1," * 6000, {}, "limit of 5,000 columns"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_the_cause_and_the_remedy(read, name):
    text, options, message = REFUSALS[name]
    with pytest.raises(dm.InputError, match=message):
        read(text, **options)


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(dm.InputError, match="limit of 1,073,741,824 bytes"):
        dm.read_track(tmp_path / "huge.csv")


@pytest.mark.parametrize("gap", [[0], [0, 1, 2], [17], [5, 6, 7, 20]])
@pytest.mark.parametrize(
    ("header", "seen", "unseen"),
    [
        ("x,y\n", "{x},{y}", ","),
        ("t,x,y\n", "{t},{x},{y}", "{t}"),
        ("t,x,y\n", "{t},{x},{y}", "{t},#N/A,None"),
        ("t,x,y\n", "{t},{x},{y}", "{t},inf,?"),
        ("t,x,y\n", "{t},{x},{y}", "{t},0,0"),
        ("t,x,y\n", "{t},{x},{y}", "{t},-1,-1"),
        ("x,y,likelihood\n", "{x},{y},0.95", "{x},{y},0.4"),
        ("x,y,found\n", "{x},{y},True", "{x},{y},False"),
        ("x,y,lost\n", "{x},{y},0", "{x},{y},1"),
        ("Frame,Ball,x,y\n", "{f},1,{x},{y}", "{f},0,{x},{y}"),
        ("", "{l},{u},{w},{h}", "NaN,NaN,NaN,NaN"),
        ("", "{l},{u},{w},{h}", "0,0,0,0"),
        ("", "{l} {u} {w} {h}", "-1 -1 -1 -1"),
    ],
)
def test_missing_samples_become_gaps(read, header, seen, unseen, gap):
    missing = np.isin(FRAME, gap)
    lines = np.where(missing, rows(unseen).splitlines(True), rows(seen).splitlines(True))
    track = read(header + "".join(lines), fps=25)
    np.testing.assert_allclose(track.positions, np.where(missing[:, None], np.nan, POINTS))
    assert f"missing: {len(gap)} " in track.description


@pytest.mark.parametrize(
    "path",
    [[-3, -2, -1, 0, 1, 2], [0, 0, 0, 0, 1, 4, 9, 16], [9, 6, 3, 0, 0, 0, 0, 2, 5], [4, 2, 0, 2, 4, 2, 0]],
)
def test_a_real_visit_to_the_origin_is_kept(read, path):
    track = read("x,y\n" + "".join(f"{each},{each}\n" for each in path), fps=1)
    assert track.positions[:, 0].tolist() == path


def test_a_visit_and_a_marker_are_told_apart_in_one_track(read):
    path = np.arange(-10.0, 30.0)
    text = "".join(f"{each},{2 * each}\n" for each in np.where(np.isin(path, (20, 21)), 0, path))
    assert np.flatnonzero(np.isnan(read(text, fps=1).positions[:, 0])).tolist() == [30, 31]


@pytest.mark.parametrize(
    ("name", "stamps", "expected"),
    [("frame", [10, 12, 14, 20], [1, 1.2, 1.4, 2]), ("time", [500, 597, 702, 1000], [0.5, 0.597, 0.702, 1])],
)
def test_skipped_frames_keep_their_time(read, name, stamps, expected):
    track = read(f"{name},x,y\n" + "".join(f"{stamp},5,6\n" for stamp in stamps), fps=10)
    assert track.times == pytest.approx(expected)


@pytest.mark.parametrize("fps", [25, 2.5])
def test_eth_takes_the_rate_of_its_video_or_of_its_labels(read, fps):
    assert read(rows("{f}0 1 {x} {y}"), fps=fps).times == pytest.approx(0.4 * FRAME)


def test_eth_at_the_rate_that_is_wrongly_quoted_for_it_is_refused(read):
    text = "".join(f"{780 + 6 * f} 1 {X[f]} {Y[f]}\n" for f in FRAME)
    with pytest.raises(dm.InputError, match=r"--fps 2\.5"):
        read(text, fps=25)
    assert np.diff(read(text, fps=2.5).times) == pytest.approx(0.4)
    assert np.diff(read(text, fps=4.1667).times) == pytest.approx(0.24, abs=1e-4)


def test_a_box_of_negative_height_is_a_gap(read):
    track = read("".join(f"{100 + 2 * f},{50 + f},20,{-3 if f == 17 else 40}\n" for f in FRAME), fps=25)
    assert np.flatnonzero(np.isnan(track.positions[:, 0])).tolist() == [17]
    assert track.positions[-1].tolist() == [188, 109]


def test_lasot_marks_absence_in_files_beside_the_boxes(tmp_path):
    (tmp_path / "groundtruth.txt").write_text(rows("{l},{u},{w},{h}"))
    for name, absent in (("full_occlusion.txt", (3, 4)), ("out_of_view.txt", (30,))):
        (tmp_path / name).write_text(",".join(str(int(f in absent)) for f in FRAME))
    track = dm.read_track(tmp_path / "groundtruth.txt", fps=30)
    assert np.flatnonzero(np.isnan(track.positions[:, 0])).tolist() == [3, 4, 30]
    (tmp_path / "out_of_view.txt").write_text("0,1")
    with pytest.raises(dm.InputError, match=r"out_of_view\.txt beside it"):
        dm.read_track(tmp_path / "groundtruth.txt", fps=30)


def test_whatever_is_not_read_is_counted(read):
    text = "id,t,x,y\n" + rows("a,{t},{x},{y}", "b,{t},1,2") + "# 9,9,9\n,9,9,9\n"
    assert "no id: 1; blank, comment or header lines among the rows: 1." in read(text, id="a").description


def test_rows_past_the_sampled_lines_are_read_alike(read):
    lines = [f"{f / 25};{f}.5;2\n".replace(".", ",") for f in range(20_000)]
    lines[15_000] = lines[15_000].replace(";", "\t")
    lines[9_000:9_000] = ["\n", "# paused\n"]
    assert read("t;x;y\n" + "".join(lines)).positions[:, 0].tolist() == (np.arange(20_000) + 0.5).tolist()
    with pytest.raises(dm.InputError, match="line 20004, column 2: 'oops'"):
        read("t;x;y\n" + "".join(lines) + "900;oops;2")


def test_a_box_in_steady_motion_is_not_taken_for_a_clock(read):
    track = read("".join(f"{100 + 3 * f},50,{20 + f % 2},{40 + f % 3}\n" for f in FRAME), fps=25)
    assert track.positions[:2].tolist() == [[110, 70], [113.5, 70.5]]


def test_the_description_says_how_the_file_was_read(read):
    assert read(FORMATS["DeepLabCut"][0], id="tail", fps=25).description == (
        "Read track 'tail' of DeepLabCut output: 40 samples over 1.56 s; x from 'x', y from 'y'; "
        "time from 'coords' at 25 frames a second; missing: none."
    )


@pytest.mark.skipif(not SHARED.is_dir(), reason="the recorded tracks are absent")
@pytest.mark.parametrize(
    ("name", "options", "samples", "missing", "first"),
    [
        ("lasot_swing17_groundtruth.txt", {"fps": 30}, 2699, 7, (605, 191.5)),
        ("uav123_10fps_person17_1_nan.txt", {"fps": 10}, 501, 18, (565.5, 284.5)),
        ("otb_couple_groundtruth_rect_tab.txt", {"fps": 30}, 140, 0, (63.5, 78)),
        ("tracknetv3_badminton_rally_ball.csv", {"fps": 30}, 779, 57, (600, 323)),
        ("tum_fr1_xyz_groundtruth.txt", {}, 3000, 0, (1.3563, 0.6305)),
        ("lastrow_football_goal_long.csv", {"fps": 20, "id": 0}, 195, 0, (42.9862, 97.7338)),
        ("mot15_tud_stadtmitte_gt.txt", {"fps": 25, "id": 1}, 22, 0, (118.54, 208.28)),
    ],
)
def test_real_recordings(name, options, samples, missing, first):
    track = dm.read_track(SHARED / name, **options)
    assert (len(track.times), np.isnan(track.positions[:, 0]).sum()) == (samples, missing)
    assert track.positions[0] == pytest.approx(first, abs=1e-3)
