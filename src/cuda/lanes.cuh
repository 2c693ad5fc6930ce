// A thread works on one spatial position of up to 16 bytes' worth of channels, its lanes. They
// share all index arithmetic, and their loads are in flight together.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>
#include <type_traits>

#include "cuda/backend.hpp"
#include "cuda/divisor.cuh"

namespace poolfold::cuda {

inline constexpr int kVectorBytes = 16;

template <class To, class From>
__device__ __forceinline__ To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(to));
  return to;
}

// How far an element lies past the start of an aligned pack.
template <int kLanes, class T>
__host__ __device__ __forceinline__ int elements_past(const T* element) {
  return reinterpret_cast<std::uintptr_t>(element) / sizeof(T) % kLanes;
}

template <class T, int kLanes>
struct alignas(sizeof(T) * kLanes < kVectorBytes ? sizeof(T) * kLanes : kVectorBytes) Pack {
  T lane[kLanes];

  template <class To>
  __device__ __forceinline__ Pack<To, kLanes> as() const {
    Pack<To, kLanes> result;
    for (int i = 0; i < kLanes; ++i) result.lane[i] = static_cast<To>(lane[i]);
    return result;
  }

  static __device__ __forceinline__ Pack all(T value) {
    Pack result;
    for (T& each : result.lane) each = value;
    return result;
  }
};

// A pack as the widest words that move it. The compiler splits a plain store of 16-bit lanes, but
// not __stwb, which is otherwise the same.
template <class Lanes>
struct Words {
  using Word = std::conditional_t<sizeof(Lanes) == 4, uint32_t,
                                  std::conditional_t<sizeof(Lanes) == 8, uint2, uint4>>;
  static constexpr int kCount = sizeof(Lanes) / sizeof(Word);

  static __device__ __forceinline__ Lanes load(const void* from) {
    Word words[kCount];
    for (int i = 0; i < kCount; ++i) words[i] = static_cast<const Word*>(from)[i];
    Lanes pack;
    memcpy(static_cast<void*>(&pack), words, sizeof(pack));
    return pack;
  }

  static __device__ __forceinline__ void store(const Lanes& pack, void* to) {
    Word words[kCount];
    memcpy(words, &pack, sizeof(pack));
    for (int i = 0; i < kCount; ++i) __stwb(static_cast<Word*>(to) + i, words[i]);
  }
};

// A pack of any size, at an address that is aligned for it.
template <int kLanes, class T>
__device__ __forceinline__ Pack<T, kLanes> load_pack(const T* from) {
  if constexpr (kLanes == 1) {
    return {*from};
  } else {
    return Words<Pack<T, kLanes>>::load(from);
  }
}

template <int kLanes, class T>
__device__ __forceinline__ void store_pack(const Pack<T, kLanes>& pack, T* to) {
  if constexpr (kLanes == 1) {
    *to = pack.lane[0];
  } else {
    Words<Pack<T, kLanes>>::store(pack, to);
  }
}

// Elements that lie `pitch` apart.
template <int kLanes, class T, class Index>
__device__ __forceinline__ Pack<T, kLanes> load_apart(const T* from, Index pitch) {
  Pack<T, kLanes> pack;
  for (int i = 0; i < kLanes; ++i) pack.lane[i] = from[int64_t{i} * pitch];
  return pack;
}

template <int kLanes, class T, class Index>
__device__ __forceinline__ void store_apart(const Pack<T, kLanes>& pack, T* to, Index pitch) {
  for (int i = 0; i < kLanes; ++i) to[int64_t{i} * pitch] = pack.lane[i];
}

// The axis of [outer, D, H, W, inner] that lanes lie along. On `inner` they are one vector access.
// On `outer` each is an access of its own, which the warp's other threads continue along W.
enum class Along : std::uint8_t { outer, inner };

// What a kernel is compiled for.
template <class Element_, class Index_, int kLanes_, Along kAlong>
struct Variant {
  using Element = Element_;
  using Index = Index_;
  static constexpr int kLanes = kLanes_;
  static constexpr int kOuterLanes = kAlong == Along::outer ? kLanes : 1;
  static constexpr int kInnerLanes = kAlong == Along::inner ? kLanes : 1;
};

// The channels of one thread: the first of its lanes on both axes.
template <class Index>
struct Channel {
  Index outer, inner;
};

// Addresses a dense [outer, places, inner] tensor of any element type.
template <class V>
class Layout {
  using Index = typename V::Index;

 public:
  // An unsigned offset becomes an address in one instruction.
  using Offset = std::make_unsigned_t<Index>;

  Layout(int64_t places, int64_t inner) : inner_(inner), outer_pitch_(places * inner) {}

  __device__ __forceinline__ Offset offset(Channel<Index> channel, Index place) const {
    return channel.outer * outer_pitch_ + channel.inner + place * inner_;
  }

  template <class T>
  __device__ __forceinline__ Pack<T, V::kLanes> load(const T* data, Offset at) const {
    if constexpr (V::kInnerLanes > 1) {
      return load_pack<V::kLanes>(data + at);
    } else {
      return load_apart<V::kLanes>(data + at, outer_pitch_);
    }
  }

  template <class T>
  __device__ __forceinline__ void store(Pack<T, V::kLanes> pack, T* data, Offset at) const {
    if constexpr (V::kInnerLanes > 1) {
      store_pack(pack, data + at);
    } else {
      store_apart(pack, data + at, outer_pitch_);
    }
  }

  template <class T>
  __device__ __forceinline__ Pack<T, V::kLanes> load(const T* data, Channel<Index> channel,
                                                     Index place) const {
    return load(data, offset(channel, place));
  }

  template <class T>
  __device__ __forceinline__ void store(Pack<T, V::kLanes> pack, T* data, Channel<Index> channel,
                                        Index place) const {
    store(pack, data, offset(channel, place));
  }

 private:
  Index inner_, outer_pitch_;
};

// Calls `f` with the codes as a pointer of their own width. All threads take the same branch.
template <class Void, class F>
__device__ __forceinline__ void visit_codes(CodeArray<Void> codes, F f) {
  constexpr bool kConst = std::is_const_v<Void>;
  if (codes.bytes == 1) {
    f(static_cast<std::conditional_t<kConst, const uint8_t, uint8_t>*>(codes.data));
  } else if (codes.bytes == 2) {
    f(static_cast<std::conditional_t<kConst, const uint16_t, uint16_t>*>(codes.data));
  } else if (codes.bytes == 4) {
    f(static_cast<std::conditional_t<kConst, const uint32_t, uint32_t>*>(codes.data));
  } else {
    f(static_cast<std::conditional_t<kConst, const uint64_t, uint64_t>*>(codes.data));
  }
}

}  // namespace poolfold::cuda
