"""Read Parquet as a table or, where a column holds a vector in each row, as named arrays."""

import re
from typing import Any

import numpy as np

from skuda.datasets._arrays import choose_arrays
from skuda.datasets._columns import choose_columns
from skuda.datasets._contents import Contents, role_of
from skuda.datasets._request import Request
from skuda.datasets._table import exact_columns, gather, listed

_KEPT_ROLES = "labels", "domain_column"  # even in the index of the frame that was saved


def read_parquet(request: Request) -> Contents:
    from pyarrow import Table, parquet, schema, types

    with parquet.ParquetFile(request.path, pre_buffer=False) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        chunks = (group.column(c) for group in groups for c in range(group.num_columns))
        request.check_size(4 * sum(chunk.num_values for chunk in chunks))
        names, kinds = file.schema_arrow.names, list(map(_plain, file.schema_arrow.types))
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        asked = *listed(request.keep), *listed(request.labels), request.domain_column
        index = [
            n for n in names if n in index and n not in asked and role_of(n) not in _KEPT_ROLES
        ]
        if any(map(types.is_nested, kinds)):
            table = Table.from_batches(file.iter_batches(256), file.schema_arrow)
            table = table.cast(schema(zip(names, kinds, strict=True)))
            return choose_arrays({n: _as_array(table[n]) for n in names if n not in index}, request)
        request.ignore = [*listed(request.ignore), *index]
        is_text = [not re.match("u?int|float|double|half|bool", str(kind)) for kind in kinds]
        exact = exact_columns(names, is_text, request)
        kinds = [k if c in exact and k != "bool" else "float32" for c, k in enumerate(kinds)]
        wanted = schema(zip(names, kinds, strict=True))
        batches = file.iter_batches(2**21 // len(names) + 1, use_threads=False)
        batches = (batch.cast(wanted, safe=False) for batch in batches)
        return choose_columns(gather(names, batches, exact, typed=True), request)


def _plain(kind: Any) -> Any:
    """Return the type of the values in a column of categories or of tensors."""
    return kind.value_type if hasattr(kind, "index_type") else getattr(kind, "storage_type", kind)


def _as_array(column: Any) -> np.ndarray:
    values = (column.fill_null("") if "string" in str(column.type) else column).to_numpy()
    return np.array([*values]) if len(set(map(np.shape, values))) == 1 else values
