"""How well and how fast `tensorpass fit` recovers light and pose from Mitsuba 3's pictures.

The three steps may run on different machines: `fit` needs only the program, and the other two need Mitsuba.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path
from typing import Any

# Each subject, and the azimuth and elevation of each of its photos.
VIEWS = {
    "blob": [(30, 20), (150, 35), (265, -15)],
    "knot": [(-20, 30), (110, -10), (215, 20)],
    "chair": [(55, 25), (160, 15), (-70, -20)],
    "fox": [(60, 15), (-130, 30), (-50, -10)],
}
ENVIRONMENTS = ["noon_grass_1k", "lebombo_1k"]


def make(folder: Path, data: Path, size: int, samples: int) -> None:
    import lighting_scenes as scenes

    subjects = {"blob": scenes.blob(1), "knot": scenes.knot(), "chair": scenes.chair()}
    subjects["fox"] = scenes.fox(data / "scenes/Fox.glb")
    folder.mkdir(parents=True, exist_ok=True)
    cases: list[dict[str, Any]] = []
    for name, subject in subjects.items():
        mesh = subject.save(folder / f"{name}.obj")
        for environment in ENVIRONMENTS:
            photos = []
            for index, view in enumerate(VIEWS[name]):
                eye, path = scenes.eye_at(*view), folder / f"{name}-{environment}-{index}.exr"
                picture = scenes.photograph(subject, mesh, data / f"env/{environment}.hdr", eye, size, samples)
                scenes.save_exr(path, picture)
                start = scenes.start_off(eye, 15, seed=len(cases) * 3 + index)
                photos.append({"path": path.name, "eye": eye.tolist(), "start": start})
            for chosen in [photos, *([photo] for photo in photos)]:
                cases.append({"mesh": mesh.name, "environment": environment, "fov": scenes.FOV, "photos": chosen})
    (folder / "cases.json").write_text(json.dumps(cases))


def fit(folder: Path, program: str, options: list[str], search: bool, match: str) -> None:
    results = []
    for index, case in enumerate(json.loads((folder / "cases.json").read_text())):
        if match not in case["photos"][0]["path"]:
            continue
        command = [program, "fit", case["mesh"], f"--fov={case['fov']}", "--json", "-q", *options]
        command += ["-o", f"light{index}.json", "-o", f"light{index}.hdr"]
        for photo in case["photos"]:
            command += ["--photo", photo["path"], *([] if search else [f"--camera={photo['start']}"])]
        start = time.perf_counter()
        report = json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)
        results.append({**case, "map": f"light{index}.hdr", "report": report, "wall": time.perf_counter() - start})
    (folder / "results.json").write_text(json.dumps(results))


def score(folder: Path, data: Path, size: int, samples: int) -> None:
    import lighting_scenes as scenes
    import numpy as np

    other = scenes.blob(7)
    mesh = other.save(folder / "other.obj")
    normals = scenes.sphere_directions(200)
    truths = {name: scenes.Environment(data / f"env/{name}.hdr") for name in ENVIRONMENTS}
    irradiances = {name: truth.irradiance(normals) for name, truth in truths.items()}
    print("| Photos | Pose, degrees | Sun, degrees | Irradiance, facing | All round | Relit, dB | Seconds |")
    print("|---|---|---|---|---|---|---|")
    for result in json.loads((folder / "results.json").read_text()):
        light, name = result["report"]["light"], result["environment"]
        eyes = np.array([photo["eye"] for photo in result["photos"]])
        pose = max(scenes.pose_error(camera, eye) for camera, eye in zip(light["cameras"], eyes, strict=True))
        sun = truths[name].sun()
        sun_error = "" if sun is None else f"{scenes.degrees_between(sun, np.array(light['sun']['to_sun'])):.1f}"
        fitted, facing = scenes.fitted_irradiance(light, normals), (normals @ eyes.T).max(1) > 0
        seen = scenes.relative_error(fitted[facing], irradiances[name][facing])
        whole = scenes.relative_error(fitted, irradiances[name])
        maps = folder / result["map"], data / f"env/{name}.hdr"
        relit = scenes.relit_psnr(*(scenes.photograph(other, mesh, path, eyes[0], size, samples) for path in maps))
        label = Path(result["photos"][0]["path"]).stem if len(eyes) == 1 else f"{result['mesh'][:-4]}-{name}, all"
        seconds = result["report"]["seconds"]
        print(f"| {label} | {pose:.2f} | {sun_error} | {seen:.1%} | {whole:.1%} | {relit:.1f} | {seconds:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `tensorpass fit`.")
    parser.add_argument("step", choices=["make", "fit", "score"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, help="the folder with env/ and scenes/Fox.glb")
    parser.add_argument("--pixels", type=int, help="of Mitsuba's pictures (default: 256 to make, 32 to score)")
    parser.add_argument("--samples", type=int, help="for each pixel (default: 16 to make, 144 to score)")
    parser.add_argument("--program", default="tensorpass")
    parser.add_argument("--search", action="store_true", help="give no starting camera")
    parser.add_argument("--match", default="", help="fit only the cases whose first photo's name has this")
    arguments, options = parser.parse_known_args()
    if arguments.step == "fit":
        fit(arguments.folder, arguments.program, options, arguments.search, arguments.match)
    elif arguments.data is None or options:
        parser.error(f"{arguments.step} needs --data, and takes no options for the program")
    elif arguments.step == "make":
        make(arguments.folder, arguments.data, arguments.pixels or 256, arguments.samples or 16)
    else:
        score(arguments.folder, arguments.data, arguments.pixels or 32, arguments.samples or 144)


if __name__ == "__main__":
    main()
