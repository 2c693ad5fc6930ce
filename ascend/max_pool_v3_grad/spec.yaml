# The operator in the form of CANN's operator specification (op-spec.json).
schema_version: 1
op:
  name: max_pool_v3_grad
  version: "1.0"
  description: The gradient of 2-D max pooling, in which the first of tied elements wins.
  category: SlidingWindow
  paradigms: [SlidingWindow]
  platform_constraints: {supported_chips: [Ascend950PR, Ascend950DT]}
inputs:
  - {name: orig_input, role: tensor, dtype_set: [float16, float32], rank_range: [4, 4], layout: ND,
     shape: {symbolic: [N, C, H, W]}}
  - {name: orig_output, role: tensor, dtype_set: [float16, float32], rank_range: [4, 4], layout: ND,
     shape: {symbolic: [N, C, HO, WO]}}
  - {name: grad, role: tensor, dtype_set: [float16, float32], rank_range: [4, 4], layout: ND,
     shape: {symbolic: [N, C, HO, WO]}}
attributes:
  - {name: ksize, type: "list[int64]", semantics: "In data_format: 1 for N and C, else 1 to 255."}
  - {name: strides, type: "list[int64]", semantics: "In data_format: 1 for N and C, else 1 to 63."}
  - {name: padding_mode, type: string, default: CALCULATED, semantics: "CALCULATED, SAME or VALID."}
  - {name: pads, type: "list[int64]", default: [0, 0, 0, 0], semantics: "Top, bottom, left, right."}
  - {name: data_format, type: string, default: NCHW, semantics: NCHW or NHWC.}
  - {name: global_pooling, type: bool, default: false, semantics: Must be false.}
  - {name: ceil_mode, type: bool, default: false, semantics: Only with CALCULATED.}
outputs:
  - name: out_grad
    shape_rule_kind: numpy_expr
    shape_rule: out_grad.shape = orig_input.shape
    dtype_rule_kind: numpy_expr
    dtype_rule: out_grad.dtype = orig_input.dtype
shape_constraints:
  symbols: {N: {kind: dim}, C: {kind: dim}, H: {kind: dim}, W: {kind: dim}, HO: {kind: dim},
            WO: {kind: dim}}
  global_constraints: [N * C * HO * WO <= 2147483647]
  notes: [Shapes are written for NCHW. HO and WO must fit the attributes.]
dtype_policy:
  promotion: same_as_first_input
  accumulator_dtype: float32
  supported_combinations:
    - inputs: {orig_input: float16, orig_output: float16, grad: float16}
      outputs: {out_grad: float16}
    - inputs: {orig_input: float32, orig_output: float32, grad: float32}
      outputs: {out_grad: float32}
broadcast: {kind: none}
math_semantics:
  formula_kind: textual_only
  formula: Each window adds its grad to its first element that equals orig_output; see golden.py.
  reference_oracle: {framework: numpy, available_for_dtype: [], absent: true}
  invariants: []
numerical_stability: {required: false, techniques: []}
numerical_tolerance:
  source: The atomic path, relative to the sum of the magnitudes added. The others are exact.
  per_dtype:
    float16: {rtol: 1.0e-3, atol: 0, metric: max_relative}
    float32: {rtol: 1.0e-5, atol: 0, metric: max_relative}
boundary_conditions:
  - case: stride > kernel, which leaves elements outside every window at 0
    synthesize: {attr.ksize: [1, 1, 2, 2], attr.strides: [1, 1, 3, 3]}
    machine_check: {kind: matches_oracle}
  - case: an empty batch
    synthesize: {N: 0}
    machine_check: {kind: returns_empty}
extreme_inputs:
  - case: NaN matches nothing, so no gradient passes
    synthesize: {orig_input: .nan, orig_output: .nan}
    machine_check: {kind: equals, value: 0}
determinism: {required: false, accumulation_order: none, bitwise_reproducible: false}
