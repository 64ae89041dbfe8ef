"""The page in dist/web, used in Chromium as a person would."""

import base64
import shlex
import shutil

import numpy as np
import onnx
import pytest
from onnx import parser
from PIL import Image
from support.cli import CORPUS, ENGINE, ROOT, convert, needs_corpus, needs_full_sweep, opfit, opfit_json

pytestmark = needs_full_sweep
pytest.importorskip("playwright", reason="./test --full installs Playwright")
from web.browser import SITE, Visit, chromium, served  # noqa: E402

EXAMPLE = ROOT / "examples/quickstart/shapes.onnx"
YOLOX = CORPUS / "models/onnx/yolox_nano.onnx"
VERIFIED = "Converted, and verified on the built-in engine"
VERDICTS = {"fits": "Fits", "fixable": "Can fit", "partial": "Partly", "blocked": "Blocked"}
HOSTILE = "</script><img src=x onerror=alert(1)>'\""


@pytest.fixture(scope="module")
def browser():
    if not SITE.is_dir():
        pytest.skip("no dist/web; scripts/release builds it")
    with chromium() as started:
        yield started


@pytest.fixture
def host():
    with served() as address_and_requests:
        yield address_and_requests


@pytest.fixture
def visit(browser, host):
    """Every test also shows that the loaded page asks for nothing more, and meets no error of its own."""
    address, requests = host
    tab = Visit(browser, address)
    tab.page.on("request", lambda request: request.url.startswith("blob:") or requests.append(request.url))
    requests.clear()
    yield tab
    tab.page.close()
    assert not requests and not tab.faults


def save(path, text):
    onnx.save(parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}'), path)
    return path


def save_photos(folder):
    folder.mkdir()
    for seed, name in enumerate(["a.jpg", "b é.PNG", "c.webp", "d.bmp"]):
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (40, 48, 3), np.uint8)).save(folder / name)
    return folder


def shown_command(visit):
    return shlex.split(visit["#command"].text_content())[1:]


def assert_same_as_the_shown_command(visit, folder):
    """`folder` has the files that the page was given."""
    written = opfit_json(*shown_command(visit), *ENGINE, "--no-compile", cwd=folder)["files"]
    downloads = visit.download(folder / "downloads")
    assert [path.name for path in downloads] == written
    for path in downloads:
        assert path.read_bytes() == (folder / path.name).read_bytes(), path.name


def assert_works_again(visit):
    assert "It fits" in visit.open(EXAMPLE)
    visit.choose("tflite")
    assert VERIFIED in visit.convert()


def test_the_table_is_that_of_the_program(visit):
    assert "It fits" in visit.open()
    shown = {row.get_attribute("data-target"): row.locator(".pill").inner_text() for row in visit["#rows tr"].all()}
    assert shown == {each["target"]: VERDICTS[each["verdict"]] for each in opfit_json("check", EXAMPLE)["targets"]}
    assert visit["[data-target=hexagon-int] .needs"].inner_text() == "fixed sizes, calibration data"


@needs_corpus
@pytest.mark.parametrize(("target", "count"), [("tflite", 1), ("onnx", 1), ("openvino", 2), ("tvm-2019", 1)])
def test_yolox_has_the_bytes_of_the_native_build(visit, tmp_path, target, count):
    visit.open(shutil.copyfile(YOLOX, tmp_path / YOLOX.name))
    visit.choose(target)
    assert VERIFIED in visit.convert()
    assert visit["#result a[download]"].count() == count
    assert_same_as_the_shown_command(visit, tmp_path)
    assert visit.page.frame_locator("#report").locator("#plot circle").first.get_attribute("cx")


@needs_corpus
@pytest.mark.parametrize(
    "source",
    [
        "sm2_half_plus_two/saved_model",
        "h5_point_history/model.h5",
        "made_keras3_convnet/model.keras",
        "made_pt2_lstm/model.pt2",
    ],
)
def test_the_frameworks_files_convert(visit, tmp_path, source):
    source = CORPUS / "sources" / source
    visit.open((shutil.copytree if source.is_dir() else shutil.copyfile)(source, tmp_path / source.name))
    visit.choose("onnx")
    assert VERIFIED in visit.convert()
    assert_same_as_the_shown_command(visit, tmp_path)


@needs_corpus
def test_a_frozen_graph_waits_for_the_shape_of_its_input(visit, tmp_path):
    visit.open(shutil.copyfile(CORPUS / "sources/pb_fsrcnn/model.pb", tmp_path / "model.pb"))
    assert "shape" in visit["[data-target=onnx] .needs"].inner_text()
    visit["#ports input"].fill("1,24,32,1")
    visit["#ports input"].press("Enter")
    visit.survey()
    visit.choose("onnx")
    assert VERIFIED in visit.convert()
    assert_same_as_the_shown_command(visit, tmp_path)


def test_external_data_is_found_in_a_folder(visit, tmp_path):
    folder = tmp_path / "my modèl"
    (folder / "weights").mkdir(parents=True)
    settings = {"save_as_external_data": True, "location": "weights/all", "size_threshold": 0}
    onnx.save(onnx.load(EXAMPLE), folder / "-it's.ONNX", **settings)
    assert "It fits" in visit.open(folder)
    visit.choose("tflite")
    assert VERIFIED in visit.convert()
    assert_same_as_the_shown_command(visit, tmp_path)


def test_missing_weights_can_be_added_afterwards(visit, tmp_path):
    model = convert(EXAMPLE, tmp_path / "m.xml")
    message = visit.open(model)
    assert "m.bin" in message and "Drop the missing file" in message
    assert "It fits" in visit.open(tmp_path / "m.bin")


def test_a_file_can_be_dropped(visit):
    script = """(text) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))], "no extension"));
      return transfer;
    }"""
    transfer = visit.page.evaluate_handle(script, base64.b64encode(EXAMPLE.read_bytes()).decode())
    visit["#start .drop"].dispatch_event("drop", {"dataTransfer": transfer})
    assert "It fits" in visit.survey()


def test_a_typed_size_reaches_the_table_and_the_file(visit, tmp_path):
    visit.open()
    visit.choose("rk3588")
    assert "are examples" in visit["#check-notes"].inner_text()
    visit["#ports input"].fill("3")
    visit["#ports input"].press("Enter")
    visit.survey()
    visit.wait_for_check()
    assert "fixed sizes" not in visit["#rows"].text_content()
    assert VERIFIED in visit.convert()
    (result,) = visit.download(tmp_path)
    assert opfit_json("inspect", result)["inputs"][0]["shape"] == [3, 3, 32, 32]


def test_a_picture_is_not_given_a_made_up_size(visit, tmp_path):
    visit.open(save(tmp_path / "m.onnx", "g (float[1, 3, h, w] x) => (float[1, 3, h, w] y) { y = Relu (x) }"))
    visit.choose("rk3588")
    assert visit["#convert"].is_disabled() and "type the sizes" in visit["#missing"].inner_text()


def test_calibration_waits_for_photos_and_their_scaling(visit, tmp_path):
    visit.open(shutil.copyfile(EXAMPLE, tmp_path / EXAMPLE.name))
    visit.choose("edgetpu")
    assert visit["#convert"].is_disabled() and "calibration data" in visit["#missing"].inner_text()
    visit.give("data", save_photos(tmp_path / "photos"))
    visit["#scaling"].wait_for()
    assert visit["#convert"].is_disabled() and "pixel values" in visit["#missing"].inner_text()
    visit["#scaling"].select_option("scale=255")
    visit["#channel-order"].select_option("bgr")
    assert shown_command(visit)[-4:] == ["--calibrate", "photos", "--prepare", "bgr,scale=255"]

    watch = """() => {
      window.stages = [];
      const result = document.getElementById("result");
      new MutationObserver(() => stages.push(result.textContent)).observe(result, {childList: true, subtree: true});
    }"""
    visit.page.evaluate(watch)
    assert VERIFIED in visit.convert()
    assert {"Converting", "Calibrating", "Verifying"} <= {
        stage.replace("Cancel", "").split()[0] for stage in visit.page.evaluate("stages")
    }
    (result,) = visit.download(tmp_path)
    assert opfit_json("check", result, "--target", "edgetpu")["verdict"] == "fits"
    opfit("compare", EXAMPLE, result, "--data", tmp_path / "photos", "--prepare", "bgr,scale=255")


def test_arrays_need_no_scaling(visit, tmp_path):
    np.save(tmp_path / "inputs.npy", np.random.default_rng(0).random((8, 3, 32, 32), np.float32))
    visit.open()
    visit.choose("ethos-u55")
    visit.give("data", tmp_path / "inputs.npy")
    assert VERIFIED in visit.convert()
    assert shown_command(visit)[-2:] == ["--calibrate", "inputs.npy"]


@pytest.mark.parametrize("flags", ["--tolerance 1e-30", "--tolerance 1e-30 --force"])
def test_a_failed_verification_offers_no_download(visit, flags):
    visit.open()
    visit.choose("tflite")
    visit["#more-flags"].fill(flags)
    assert "failed verification" in visit.convert()
    assert visit["#result a"].count() == 0


def test_a_changed_option_takes_the_result_away(visit):
    visit.open()
    visit.choose("tflite")
    visit.convert()
    visit["#channels-last"].check()
    visit.wait_for_check()
    assert visit["#result a"].count() == 0 and "--channels-last" in shown_command(visit)


def test_a_file_past_the_limit_is_refused_unread(visit, tmp_path):
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(6_000_000_000)
    message = " ".join(visit.open(tmp_path / "huge.onnx").split())
    assert "huge.onnx" in message and "6 GB" in message and "up to 1 GB" in message
    assert_works_again(visit)


@pytest.mark.parametrize("extension", ["onnx", "tflite", "xml"])
def test_a_damaged_file_gets_the_programs_message(visit, tmp_path, extension):
    whole = convert(EXAMPLE, tmp_path / f"whole.{extension}").read_bytes()
    for name, contents in {"empty": b"", "half": whole[: len(whole) // 2]}.items():
        damaged = tmp_path / f"{name}.{extension}"
        damaged.write_bytes(contents)
        assert opfit_json("inspect", damaged.name, status=2, cwd=tmp_path)["error"] in visit.open(damaged)
    assert_works_again(visit)


def test_running_out_of_memory_is_said_so(visit, tmp_path):
    text = """g (float[1, 40000] x) => (float[1, 1] y) {
        t = Transpose (x)
        square = Mul (x, t)
        bent = Tanh (square)
        y = ReduceMax (bent)
    }"""
    assert "It fits" in visit.open(save(tmp_path / "m.onnx", text))
    visit.choose("tflite")
    assert "not enough memory" in visit.convert()
    assert_works_again(visit)


def test_a_trap_harms_nothing(browser, tmp_path):
    """No known file makes the module trap, so this copy of the page traps where it would open trap.onnx."""
    site = shutil.copytree(SITE, tmp_path / "site")
    with (site / "worker.js").open("a") as worker:
        worker.write('mountModel = ((mount) => (FS, files, ...rest) => { if (files.has("trap.onnx")) ')
        worker.write('throw new WebAssembly.RuntimeError("unreachable"); mount(FS, files, ...rest); })(mountModel);')
    with served(site) as (address, _):
        visit = Visit(browser, address)
        assert "stopped unexpectedly (unreachable)" in visit.open(shutil.copyfile(EXAMPLE, tmp_path / "trap.onnx"))
        assert_works_again(visit)
        visit.page.close()


def test_long_work_can_be_cancelled(visit, tmp_path):
    layers = "\n".join(f"t{i + 1} = MatMul (t{i}, t0)" for i in range(100))
    visit.open(save(tmp_path / "m.onnx", f"g (float[3000, 3000] t0) => (float[3000, 3000] t100) {{ {layers} }}"))
    visit.choose("tflite")
    with visit.page.expect_worker() as started:
        visit["#convert"].click()
    visit.page.get_by_text("Verifying").wait_for()
    with started.value.expect_event("close"):
        visit["#result"].get_by_text("Cancel").click()
    assert visit["#convert"].is_visible()
    assert_works_again(visit)


def test_text_from_a_model_stays_text(visit, tmp_path):
    model = onnx.load(save(tmp_path / "m.onnx", "g (float[n, 8] x) => (float[n, 8] y) { y = Unheard (x) }"))
    node, port = model.graph.node[0], model.graph.input[0]
    node.name = node.input[0] = port.name = port.type.tensor_type.shape.dim[0].dim_param = HOSTILE
    onnx.save(model, path := tmp_path / "<img src=x>.onnx")
    visit.open(path)
    visit.choose("tflite")
    assert visit["#target-verdict"].inner_text() == "Blocked" and not visit["#convert"].is_visible()
    assert HOSTILE in visit["#ports"].inner_text()
    report = visit.page.frame_locator("#report")
    assert report.locator("#rows td").nth(1).inner_text() == HOSTILE
    assert visit["img"].count() == report.locator("img").count() == 0


def test_the_policy_lets_nothing_reach_even_the_pages_own_host(browser, host):
    address, requests = host
    visit = Visit(browser, address)
    visit.open()
    visit.choose("tflite")
    visit.page.frame_locator("#report").locator("#rows td").first.wait_for()
    requests.clear()
    attempts = """async (address) => {
      const element = (tag, key, more) => new Promise((onload, onerror) => {
        document.head.append(Object.assign(document.createElement(tag), {[key]: address, onload, onerror}, more));
      });
      const inWorker = new Promise((resolve, reject) => {
        const text = `fetch("${address}", {mode: "no-cors"}).then(() => postMessage(1), () => postMessage(0))`;
        const worker = new Worker(URL.createObjectURL(new Blob([text])));
        Object.assign(worker, {onmessage: ({data}) => (data ? resolve : reject)(), onerror: reject});
      });
      const all = [fetch(address, {mode: "no-cors"}), import(address), inWorker, element("img", "src"),
                   element("script", "src"), element("link", "href", {rel: "stylesheet"})];
      return (await Promise.allSettled(all)).map((each) => each.status);
    }"""
    for frame in visit.page.frames:
        assert set(frame.evaluate(attempts, address + "words.js?probe")) == {"rejected"}
    visit.page.close()
    assert not requests


def test_the_keyboard_is_enough_at_the_width_of_a_phone(visit):
    def tab_to(text):
        for _ in range(60):
            if visit[":is(a, button):focus"].filter(has_text=text).count():
                return visit.page.keyboard.press("Enter")
            visit.page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {text}")

    def is_no_wider_than_the_screen():
        return visit.page.evaluate("document.documentElement.scrollWidth") <= 360

    visit.page.set_viewport_size({"width": 360, "height": 700})
    assert is_no_wider_than_the_screen()
    tab_to("Try an example")
    visit.survey()
    assert is_no_wider_than_the_screen()
    tab_to("tflite-gpu")
    visit.wait_for_check()
    tab_to("Convert and verify")
    visit.wait_for("#result .notice")
    assert is_no_wider_than_the_screen()
    with visit.page.expect_download() as started:
        tab_to("Download")
    assert started.value.suggested_filename == "shapes_tflite-gpu.tflite"
