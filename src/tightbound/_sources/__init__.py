"""Where rows come from, and how a pass is run over them."""

from tightbound._sources.array import ArraySource
from tightbound._sources.libraries import beside, densified, namespace, on_host
from tightbound._sources.opening import as_source, in_memory
from tightbound._sources.protocol import Addable, Block, Pass, Then
from tightbound._sources.source import Source
from tightbound._sources.threads import single_threaded_blas

__all__ = [
    "Addable",
    "ArraySource",
    "Block",
    "Pass",
    "Source",
    "Then",
    "as_source",
    "beside",
    "densified",
    "in_memory",
    "namespace",
    "on_host",
    "single_threaded_blas",
]
