# The operator in the form of CANN's operator specification (op-spec.json).
schema_version: 1
op:
  name: col2_im_v2
  version: "1.0"
  description: Sums sliding-window columns into an image.
  category: SlidingWindow
  paradigms: [SlidingWindow, DynamicShape]
  platform_constraints: {supported_chips: [Ascend950PR, Ascend950DT]}
inputs:
  - {name: x, role: tensor, dtype_set: [float32, float16], rank_range: [3, 3], layout: ND,
     shape: {symbolic: [N, K, L]}}
  - {name: output_size, role: tensor, dtype_set: [int32], rank_range: [1, 1], layout: ND,
     shape: {symbolic: [2]}, description: "A constant (outH, outW), at least 1."}
  - {name: kernel_size, role: tensor, dtype_set: [int32], rank_range: [1, 1], layout: ND,
     shape: {symbolic: [2]}, description: "A constant (kH, kW), at least 1."}
attributes:
  - {name: dilation, type: "list[int64]", semantics: "For H and W, at least 1."}
  - {name: padding, type: "list[int64]", semantics: "For both ends of H and of W, at least 0."}
  - {name: stride, type: "list[int64]", semantics: "For H and W, at least 1."}
outputs:
  - name: "y"
    shape_rule_kind: data_dependent
    data_dependent_shape: true
    shape_rule_description: (N, K / (kH * kW), outH, outW)
    shape_bounds: {max_elements: 2147483647, output_rank: 4}
    dtype_rule_kind: numpy_expr
    dtype_rule: y.dtype = x.dtype
shape_constraints:
  symbols: {N: {kind: dim}, K: {kind: dim}, L: {kind: dim}}
  global_constraints:
    - K is a multiple of kH * kW
    - L is the number of windows, and at least 1
    - outH * outW and each padded extent are at most 2147483647
dtype_policy:
  promotion: same_as_first_input
  accumulator_dtype: float32
  supported_combinations:
    - {inputs: {x: float32, output_size: int32, kernel_size: int32}, outputs: {"y": float32}}
    - {inputs: {x: float16, output_size: int32, kernel_size: int32}, outputs: {"y": float16}}
broadcast: {kind: none}
math_semantics:
  formula_kind: textual_only
  formula: Each pixel sums the entries that cover it, in order of kernel offset; see golden.py.
  reference_oracle:
    {framework: torch, api: torch.nn.functional.fold, available_for_dtype: [float32], absent: false}
  invariants: []
numerical_stability: {required: false, techniques: []}
numerical_tolerance:
  per_dtype:
    float32: {rtol: 0, atol: 0, metric: max_absolute}
    float16: {rtol: 0, atol: 0, metric: max_absolute}
boundary_conditions:
  - case: stride > kernel, which leaves uncovered pixels at 0
    synthesize: {kernel_size: [2, 2], attr.stride: [3, 3]}
    machine_check: {kind: matches_oracle}
  - case: an empty batch
    synthesize: {N: 0}
    machine_check: {kind: returns_empty}
extreme_inputs:
  - case: a NaN entry reaches the pixel that it covers
    synthesize: {x: .nan}
    machine_check: {kind: nan_propagates}
determinism: {required: true, accumulation_order: sequential, bitwise_reproducible: true}
