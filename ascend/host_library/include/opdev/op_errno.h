// The status codes of ACLNN that the host library can return.
#pragma once

// This is a C header.
// NOLINTBEGIN(modernize-macro-to-enum)
#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002
#define ACLNN_ERR_INNER 561000
#define ACLNN_ERR_INNER_CREATE_EXECUTOR 561101
// NOLINTEND(modernize-macro-to-enum)
