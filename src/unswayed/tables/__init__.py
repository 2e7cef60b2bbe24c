"""Tables of cases and of costs, from files and from frames. pandas is imported only when a table is at hand."""

from unswayed.tables.cases import encode_cases
from unswayed.tables.costs import read_costs
from unswayed.tables.frames import as_frame, read_table
from unswayed.tables.sources import read_written
from unswayed.tables.whole import read_cases
from unswayed.tables.writing import write_table

__all__ = ["as_frame", "encode_cases", "read_cases", "read_costs", "read_table", "read_written", "write_table"]
