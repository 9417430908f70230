"""Read Parquet as a table or, where a column holds a vector in each row, as named arrays."""

import re

import numpy as np

from skuda.datasets._arrays import choose_arrays
from skuda.datasets._columns import choose_columns
from skuda.datasets._contents import Contents
from skuda.datasets._request import Request
from skuda.datasets._table import exact_columns, gather


def read_parquet(request: Request) -> Contents:
    from pyarrow import Table, parquet, schema, types

    with parquet.ParquetFile(request.path, pre_buffer=False) as file:
        names, kinds = file.schema_arrow.names, file.schema_arrow.types
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        chunks = (group.column(c) for group in groups for c in range(group.num_columns))
        request.check_size(4 * sum(chunk.num_values for chunk in chunks))
        if any(map(types.is_nested, kinds)):
            table = Table.from_batches(file.iter_batches(256), file.schema_arrow)
            arrays = {name: table[name].to_numpy() for name in names}
            vectors = [name for name in names if len(set(map(np.shape, arrays[name]))) == 1]
            return choose_arrays(arrays | {n: np.array([*arrays[n]]) for n in vectors}, request)
        is_text = [not re.match("u?int|float|double|half|bool", str(kind)) for kind in kinds]
        exact = exact_columns(names, is_text, request)
        kinds = [k if c in exact and k != "bool" else "float32" for c, k in enumerate(kinds)]
        wanted = schema(zip(names, kinds, strict=True))
        batches = file.iter_batches(2**21 // len(names) + 1, use_threads=False)
        batches = (batch.cast(wanted, safe=False) for batch in batches)
        return choose_columns(gather(names, batches, exact), request)
