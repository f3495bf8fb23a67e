"""Where rows come from, and how a pass is run over them."""

from tightbound._sources.array import ArraySource
from tightbound._sources.libraries import beside, densified, namespace, on_host
from tightbound._sources.mapped import MappedSource
from tightbound._sources.opening import as_source
from tightbound._sources.protocol import Addable, Block, Pass, Source
from tightbound._sources.threads import single_threaded_blas

__all__ = [
    "Addable",
    "ArraySource",
    "Block",
    "MappedSource",
    "Pass",
    "Source",
    "as_source",
    "beside",
    "densified",
    "namespace",
    "on_host",
    "single_threaded_blas",
]
