"""Any question's call, with a runner that hands its plan to a cluster."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

import geoquad
from geoquad._threads import Pool
from geoquad.errors import OptionError
from geoquad.layer.layer import Layer
from geoquad.options import Options, Shared, flag, positive_integer
from geoquad.run.batched import until_settled
from geoquad.run.deliver import Description
from geoquad.run.plans import Part, Rows, Totals
from geoquad.tiled.cluster import Cluster, connected
from geoquad.tiled.grid import Budget
from geoquad.tiled.output import TiledTarget, publish
from geoquad.tiled.partners import by_tiles
from geoquad.tiled.scratch import fingerprint, scratch_for
from geoquad.tiled.stream import ClusterStream

if TYPE_CHECKING:
    from distributed import Client


@cache
def on_dask(name: str) -> Callable[..., Description]:
    question = getattr(geoquad, name)

    def call(
        *sources: object,
        output: str | os.PathLike[str],
        client: "Client | str | None" = None,
        workers: int | None = None,
        memory_limit: str | int | None = None,
        tile_size: int | None = None,
        overwrite: bool = False,
        **shared: object,
    ) -> Description:
        """Write the rows of `geoquad.QUESTION` to GeoParquet, in any order, on Dask.

        A run that was stopped takes up its finished tasks when it is called again. In a script,
        call this under ``if __name__ == "__main__":``, since local workers import the script.

        Parameters
        ----------
        output : str or path
            A ``.parquet`` file; or a folder, written with a ``/`` at its end, whose parts the
            workers write. It appears only when whole. Scratch files go beside it, where all
            workers must be able to reach them.
        client : distributed.Client or str, optional
            A cluster, or its scheduler's address. By default one is started on this machine.
        workers : int, optional
            How many local workers to start. By default one for each core, as memory allows.
        memory_limit : str or int, optional
            For each local worker, such as ``"1GB"``. By default an equal share of the machine's.
        tile_size : int, optional
            About the most features in a tile. By default tiles are sized by the workers' memory.
        threads : int, optional
            For each tile. By default 1, as the workers already fill the cores.

        The others are as in `geoquad.QUESTION`.

        Returns
        -------
        dict
            What ``attrs["geoquad"]`` holds after `geoquad.QUESTION`, and the count of `tiles`.
        """
        if shared.pop("arrow", False):
            raise OptionError("a tiled run writes its output, and gives no table. Leave out arrow.")
        size = None if tile_size is None else positive_integer("tile_size", tile_size)
        progress, threads = shared.pop("progress", None), shared.pop("threads", None)
        bars = Pool(1, None if progress is None else flag("progress", progress))
        # A plan's own options go to the workers, which must show no bars.
        shared |= {"threads": 1 if threads is None else threads, "progress": False}
        target = TiledTarget.of(output, flag("overwrite", overwrite))
        runner = _Runner(target, (name, sources, shared), client, workers, memory_limit, size, bars)
        description: Description = question(
            *sources, output=replace(target, runner=runner), **shared
        )
        return description

    theirs, (_, *ours) = (inspect.signature(x).parameters.values() for x in (question, call))
    own = [x for x in theirs if x.name not in Shared.__annotations__ or x.default is x.empty]
    own = [x for x in own if x.kind != x.VAR_KEYWORD]
    call.__dict__["__signature__"] = inspect.Signature([*own, *ours], return_annotation=dict)
    call.__name__ = call.__qualname__ = name
    call.__module__, call.__doc__ = "geoquad.tiled", str(call.__doc__).replace("QUESTION", name)
    return call


@dataclass(frozen=True)
class _Runner:
    target: TiledTarget
    arguments: object  # all that the rows depend on
    client: "Client | str | None"
    workers: int | None
    memory_limit: str | int | None
    tile_size: int | None
    bars: Pool

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """It stays behind when a plan takes its options to the workers."""
        return bool, ()

    def __call__(
        self, plan: Rows | Totals[Part], sources: Sequence[Layer], options: Options
    ) -> Description:
        plan = replace(plan, in_turn=()) if isinstance(plan, Rows) else plan  # the order is free
        with (
            connected(self.client, self.workers, self.memory_limit) as client,
            scratch_for(self.target.place) as scratch,
            Cluster(client, self.bars) as cluster,
        ):
            budget = Budget(cluster.memory(), self.tile_size)
            cluster.work_in(scratch, fingerprint(self.arguments, budget, repr(scratch)))
            stream = ClusterStream(sources, plan, options, cluster, budget)
            return until_settled(
                stream, by_tiles, lambda run: publish(run, plan, self.target, cluster.folder)
            )
