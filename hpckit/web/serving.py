"""Set a study up, and serve it until the process is stopped."""

import contextlib
import gc
import importlib.util
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.errors import HpckitError, listing, missing_extra
from hpckit.formats.importing import trajectories_of
from hpckit.formats.options import ReadOptions
from hpckit.manipulation.features import Extraction
from hpckit.manipulation.roles import known_task
from hpckit.preferences.label_store import LabelStore
from hpckit.quadrotor.piloting import INPUT_CHANNELS, Flight
from hpckit.quadrotor.task import STATE_CHANNELS
from hpckit.stages.model import Model
from hpckit.store import folders
from hpckit.store.in_memory import loaded
from hpckit.store.trajectories import FEATURES, SIMULATED
from hpckit.web import lerobot_videos, people
from hpckit.web.exhibits import Exhibits
from hpckit.web.flying import FlyingStudy
from hpckit.web.labelling import LabellingStudy
from hpckit.web.options import FlyingFile, LabellingFile, ServerOptions
from hpckit.web.overview import FlyingOverview, LabellingOverview, Overview
from hpckit.web.study import Study
from hpckit.web.videos import Videos, clips_in

Announce = Callable[[dict[str, Any]], None]
_MAX_MESSAGE_BYTES, _MOST_CONNECTIONS = 1024, 5000


def _listening(options: ServerOptions) -> socket.socket:
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn", "websockets"))):
        raise missing_extra("Serving a study", "web")
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family, backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise HpckitError(
            f"Cannot listen on {options.host}, port {options.port}: {cause}. Choose another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _serve(
    study: Study,
    page: str,
    add_routes: Callable[[Any, Any], None],
    overview: Overview,
    options: ServerOptions,
    listener: socket.socket,
    announce: Announce,
) -> None:
    import uvicorn

    from hpckit.web.routes import application

    # It is never stored, so a store can be handed on without it.
    secret, (host, port) = secrets.token_hex(16), listener.getsockname()[:2]
    add_routes(app := application(study, page, overview, secret, options), study)
    config = uvicorn.Config(
        app,
        log_level="warning",
        server_header=False,
        ws_max_size=_MAX_MESSAGE_BYTES,
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=3,
    )
    root = options.url or f"http://{f'[{host}]' if ':' in host else host}:{port}"
    announce({"study_link": f"{root}/?study={study.key}", "owner_link": f"{root}/owner#{secret}"})
    # A full collection would otherwise stop everybody while it walks the libraries and the pool.
    gc.freeze()
    with contextlib.closing(study.writer), contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _videos(source: Path, ids: np.ndarray, camera: str | None) -> Videos:
    if not lerobot_videos.is_dataset(source):
        return Videos(clips_in(source, ids))
    if not (found := lerobot_videos.dataset_videos(source, ids, camera)):
        raise HpckitError(f"The dataset {source} has no video files.")
    return found


def _exhibits(
    pool: str | None,
    reading: ReadOptions,
    folder: Path | None,
    options: LabellingFile,
    was_animated: bool,
) -> Exhibits:
    """A dataset's videos are played unless `--channels` asks for animations, or people saw any."""
    source = Path(folder or pool or "").expanduser()
    is_dataset = bool(folder or pool) and lerobot_videos.is_dataset(source)
    if options.camera and not is_dataset:
        raise HpckitError(
            "--camera chooses among the videos of a LeRobot dataset. Give one as the pool, or as "
            "--videos."
        )
    if pool is None:
        from hpckit.example_pool import VIDEOS, example_pool

        recorded = measured = trajectories_of(example_pool(), reading)
        source = source if folder else VIDEOS
    else:
        recorded = measured = trajectories_of(pool, reading)
    if FEATURES not in recorded.attrs and known_task(recorded):
        with Engine(ComputeOptions()) as engine:
            measured = loaded(*Extraction(recorded, None).run(engine))

    videos = None
    if folder or options.camera or (pool is None and not options.channels):
        videos = _videos(source, recorded.ids, options.camera)
    elif is_dataset and not options.channels and not was_animated:
        videos = lerobot_videos.dataset_videos(source, recorded.ids, None)
    return Exhibits(recorded, measured, videos, options.channels)


def serve_labelling(
    pool: str | None,
    reading: ReadOptions,
    videos: Path | None,
    output: Path,
    options: LabellingFile,
    server: ServerOptions,
    announce: Announce,
) -> None:
    with _listening(server) as listener, folders.locked(output):
        from hpckit.web.labelling_routes import add_labelling

        was_animated = people.settings_in(LabelStore(output)).get("display") == "animations"
        exhibits = _exhibits(pool, reading, videos, options, was_animated)
        study = LabellingStudy(output, options, exhibits)
        # So that nobody's first prompt waits for the compiler.
        for protocol in map(study.protocol, options.conditions):
            if prompt := protocol.prompt("first"):
                protocol.answer("first", prompt, "tie")
        notes = [SIMULATED] if exhibits.recorded.is_simulated else []
        if exhibits.measured is not exhibits.recorded:
            notes.append("features were measured just now, so the charts are of this pool alone")
        if not exhibits.features:
            notes.append("no keyframes or charts, since the pool has no features")
        summary = {
            "trajectories": len(study.pool.ids),
            "clusters": int(study.pool.clusters.max()) + 1,
            "shown_as": exhibits.media.description,
            "conditions": list(options.conditions),
            "labels": f"{len(study.labels):,} in {output}",
            "notes": notes,
        }
        overview = LabellingOverview(study)
        _serve(
            study,
            "label.html",
            add_labelling,
            overview,
            server,
            listener,
            lambda links: announce(summary | links),
        )


def _classifier(path: Path | None, options: FlyingFile) -> tuple[Model, str]:
    if path is None:
        from hpckit.studies.training import pilot_classifier

        world = options.model_dump_json(include={"plant", "scoring"})
        model, origin = pilot_classifier(world), "simulated exemplars"
    else:
        model, origin = Model.load(path.expanduser()), f"the exemplars in {path.name}"
    return model.on_channels(STATE_CHANNELS + INPUT_CHANNELS), origin


def serve_flying(
    classifier: Path | None,
    output: Path,
    options: FlyingFile,
    server: ServerOptions,
    announce: Announce,
) -> None:
    with _listening(server) as listener, folders.locked(output):
        from hpckit.web.flying_routes import add_flying

        model, exemplars = _classifier(classifier, options)
        study = FlyingStudy(output, options)
        Flight.of(study.task, 0, [])  # Compiled now, and not in someone's flight.
        summary = {
            "policies": list(options.protocol.groups),
            "stages": f"from {listing(model.exemplars.trials.channels)}, against {exemplars}",
            "trials": f"{sum(map(len, study.trials.values())):,} in {output}",
        }
        overview = FlyingOverview(study, model, exemplars)
        _serve(
            study,
            "fly.html",
            add_flying,
            overview,
            server,
            listener,
            lambda links: announce(summary | links),
        )
