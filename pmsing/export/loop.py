"""An ONNX graph run over overlapping chunks, as `singlab.io.chunks.overlapping` cuts them."""

from onnx import GraphProto, TensorProto, compose, helper, parser

# One turn of the loop, with Identity in the inner graph's place. `step` input rows give one output row.
CUT = """cut (int64 turn, bool going, seq(float) parts) => (bool goes_on, seq(float) more_parts) {{
    size = Constant <value_ints = [{size}]> ()
    context = Constant <value_ints = [{context}]> ()
    step = Constant <value_ints = [{step}]> ()
    zero = Constant <value_ints = [0]> ()
    rows = Shape <end = 1> (whole)
    begin = Mul (turn, size)
    early = Sub (begin, context)
    first = Max (early, zero)
    end = Add (begin, size)
    last = Add (end, context)
    chunk = Slice (whole, first, last)
    result = Identity (chunk)
    continues = Less (last, rows)
    goes_on = Squeeze (continues)
    lead = Sub (begin, first)
    own_first = Div (lead, step)
    reach = Sub (end, first)
    reach_rows = Div (reach, step)
    own_last = Where (continues, reach_rows, rows)
    own = Slice (result, own_first, own_last)
    more_parts = SequenceInsert (parts, own)
}}"""


def in_chunks(inner: GraphProto, source: str, target: str, size: int, context: int, step: int = 1) -> list:
    """The nodes that compute `target` from `source` by `inner`, which has one input and one output."""
    inner = compose.add_prefix_graph(inner, f"{target}/inner/")
    body = parser.parse_graph(CUT.format(size=size, context=context, step=step))
    body = compose.add_prefix_graph(body, f"{target}/")
    nodes = list(body.node)
    place = next(i for i, node in enumerate(nodes) if node.op_type == "Identity")
    nodes[place : place + 1] = [
        helper.make_node("Identity", nodes[place].input, [inner.input[0].name]),
        *inner.node,
        helper.make_node("Identity", [inner.output[0].name], nodes[place].output),
    ]
    for node in nodes:
        node.input[:] = [source if name.endswith("whole") else name for name in node.input]
    body = helper.make_graph(nodes, target, body.input, body.output, inner.initializer)
    empty, going, parts = (f"{target}/{name}" for name in ("empty", "start", "all_parts"))
    return [
        helper.make_node("SequenceEmpty", [], [empty], dtype=TensorProto.FLOAT),
        helper.make_node("Constant", [], [going], value=helper.make_tensor("", TensorProto.BOOL, [], [True])),
        helper.make_node("Loop", ["", going, empty], [parts], body=body),
        helper.make_node("ConcatFromSequence", [parts], [target], axis=0),
    ]
