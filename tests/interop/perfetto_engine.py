"""Runs SQL on a trace with Perfetto's own engine."""

import subprocess
from pathlib import Path

from google.protobuf.message_factory import GetMessageClass
from perfetto.common.query_result_iterator import QueryResultIterator
from perfetto.trace_processor.platform import PlatformDelegate
from perfetto.trace_processor.protos import ProtoFactory

Rows = list[tuple[object, ...]]

PROTOS = ProtoFactory(PlatformDelegate())
POOL = PROTOS.QueryResult.DESCRIPTOR.file.pool


def query(engine: Path, trace: Path, *statements: str) -> list[Rows]:
    """Returns the rows of each statement. `engine` is the folder of engine_bundle.js."""
    stream = GetMessageClass(POOL.FindMessageTypeByName("perfetto.protos.TraceProcessorRpcStream"))
    requests = stream()

    def ask(method: str, **fields: object) -> None:
        requests.msg.add(seq=len(requests.msg), request=method, **fields)

    ask("TPM_APPEND_TRACE_DATA", append_trace_data=trace.read_bytes())
    ask("TPM_FINALIZE_TRACE_DATA")
    for statement in statements:
        ask("TPM_QUERY_STREAMING", query_args={"sql_query": statement})
    replies = subprocess.run(
        ["node", Path(__file__).with_suffix(".js"), engine],
        input=requests.SerializeToString(),
        stdout=subprocess.PIPE,
        check=True,
    ).stdout

    results: list[Rows] = []
    columns: list[str] = []
    batches = []
    for reply in stream.FromString(replies).msg:
        result = reply.query_result
        error = reply.append_result.error or reply.finalize_data_result.error or result.error
        if error or reply.fatal_error:
            raise RuntimeError(error or reply.fatal_error)
        columns = columns or list(result.column_names)
        batches += list(result.batch)
        if batches and batches[-1].is_last_batch:
            rows = QueryResultIterator(columns, batches)
            results.append([tuple(getattr(row, column) for column in columns) for row in rows])
            columns, batches = [], []
    return results
