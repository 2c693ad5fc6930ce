# The operator in the form of CANN's operator specification (op-spec.json).
schema_version: 1
op:
  name: max_pool3_d
  version: "1.0"
  description: Max pooling over depth, height and width.
  category: SlidingWindow
  paradigms: [SlidingWindow]
  platform_constraints: {supported_chips: [Ascend910B]}
inputs:
  - {name: x, role: tensor, dtype_set: [float16, float32, bfloat16], rank_range: [5, 5], layout: ND,
     shape: {symbolic: [N, D, H, W, C]}}
attributes:
  - {name: ksize, type: "list[int64]", semantics: "1, 3 or 5 entries, at least 1."}
  - {name: strides, type: "list[int64]", semantics: "1, 3 or 5 entries, at least 1."}
  - {name: padding, type: string, semantics: "CALCULATED, SAME or VALID."}
  - {name: pads, type: "list[int64]", default: [0, 0, 0, 0, 0, 0],
     semantics: "Front, back, top, bottom, left, right."}
  - {name: dilation, type: "list[int64]", default: [1, 1, 1, 1, 1],
     semantics: "1, 3 or 5 entries, at least 1."}
  - {name: ceil_mode, type: int64, default: 0, semantics: Any value but 0 rounds up.}
  - {name: data_format, type: string, default: NDHWC, semantics: NDHWC or NCDHW.}
outputs:
  - name: "y"
    shape_rule_kind: textual_only
    shape_rule_description: That of x, with the window counts of README.md for D, H and W.
    dtype_rule_kind: numpy_expr
    dtype_rule: y.dtype = x.dtype
shape_constraints:
  symbols: {N: {kind: dim}, D: {kind: dim}, H: {kind: dim}, W: {kind: dim}, C: {kind: dim}}
  notes: ["Shapes are logical and written for NDHWC. y, or both tensors, may be stored as NDC1HWC0."]
dtype_policy:
  promotion: same_as_first_input
  supported_combinations:
    - {inputs: {x: float16}, outputs: {"y": float16}}
    - {inputs: {x: float32}, outputs: {"y": float32}}
    - {inputs: {x: bfloat16}, outputs: {"y": bfloat16}}
broadcast: {kind: none}
math_semantics:
  formula_kind: textual_only
  formula: The largest element of each window that lies inside x, or else -inf; see golden.py.
  format_variants:
    - {format: NDHWC, rank: [5], channel_axis: 4, reduction_axes: [1, 2, 3]}
    - {format: NCDHW, rank: [5], channel_axis: 1, reduction_axes: [2, 3, 4]}
  reference_oracle: {framework: torch, api: torch.nn.functional.max_pool3d,
                     available_for_dtype: [float32], absent: false}
  invariants: []
numerical_stability: {required: false, techniques: []}
numerical_tolerance:
  per_dtype:
    float16: {rtol: 0, atol: 0, metric: max_absolute}
    float32: {rtol: 0, atol: 0, metric: max_absolute}
    bfloat16: {rtol: 0, atol: 0, metric: max_absolute}
boundary_conditions:
  - case: stride > kernel, which skips elements
    synthesize: {attr.ksize: [2], attr.strides: [3]}
    machine_check: {kind: matches_oracle}
  - case: an empty batch
    synthesize: {N: 0}
    machine_check: {kind: returns_empty}
extreme_inputs:
  - case: a NaN anywhere in a window
    synthesize: {x: .nan}
    machine_check: {kind: nan_propagates}
determinism: {required: true, accumulation_order: none, bitwise_reproducible: true}
