// Scope guards over rooftrace.h, for C++11 and later.
#ifndef ROOFTRACE_HPP
#define ROOFTRACE_HPP

#include <initializer_list>
#include <memory>

#include "rooftrace.h"

namespace rooftrace {

// An op that ends with its scope, which must end on the same thread.
class Op {
public:
    explicit Op(const char *name) noexcept : token_(rooftrace_op_begin(name)) {}
    Op(const char *name, rooftrace_cost cost) noexcept
        : token_(rooftrace_op_begin_costed(name, cost)) {}
    // A template, so that a braced list that fits both is a cost.
    template <class = void>
    Op(const char *name, rooftrace_work work) noexcept : Op(name, rooftrace_work_cost(work)) {}
    Op(const char *name, rooftrace_cost cost, std::initializer_list<uint64_t> dims,
       const char *shape = nullptr) noexcept
        : token_(rooftrace_op_begin_shaped(name, dims.begin(), dims.size(), shape, cost)) {}

    // Takes over an op that is open, such as one from rooftrace_ggml_begin.
    explicit Op(uint64_t token) noexcept : token_(token) {}

    Op(Op &&other) noexcept : token_(other.token_) { other.token_ = 0; }
    Op(const Op &) = delete;
    Op &operator=(const Op &) = delete;
    ~Op() { rooftrace_op_end(token_); }

    void set_cost(rooftrace_cost cost) const noexcept { rooftrace_op_set_cost(token_, cost); }
    void attribute(const char *key, const char *value) const noexcept {
        rooftrace_op_attribute(token_, key, value);
    }
    // For rooftrace_ticket_amend.
    uint64_t ticket() const noexcept { return rooftrace_op_ticket(token_); }
    uint64_t token() const noexcept { return token_; }

private:
    uint64_t token_;
};

// Hold it around hipGraphLaunch. `graph` is what rooftrace_graph_end_capture gave.
class Replay {
public:
    explicit Replay(uint64_t graph) noexcept : graph_(graph) { rooftrace_graph_begin_replay(graph); }
    Replay(const Replay &) = delete;
    Replay &operator=(const Replay &) = delete;
    ~Replay() { rooftrace_graph_end_replay(graph_); }

private:
    uint64_t graph_;
};

struct FreeSummary {
    void operator()(rooftrace_summary *summary) const noexcept { rooftrace_summary_free(summary); }
};
using Summary = std::unique_ptr<rooftrace_summary, FreeSummary>;

// Null on failure, which rooftrace_last_error explains.
inline Summary summary() noexcept {
    rooftrace_summary *totals = nullptr;
    rooftrace_summary_read(&totals);
    return Summary(totals);
}

}  // namespace rooftrace

// An op to the end of the scope, with the arguments of rooftrace::Op. Under ROOFTRACE_DISABLE they
// are not evaluated.
#ifdef ROOFTRACE_DISABLE
#define ROOFTRACE_OP(...) static_cast<void>(sizeof(::rooftrace::Op(__VA_ARGS__)))
#else
#define ROOFTRACE_OP(...) const auto &ROOFTRACE_NUMBERED_(__COUNTER__) = ::rooftrace::Op(__VA_ARGS__)
#define ROOFTRACE_NUMBERED_(number) ROOFTRACE_PASTE_(rooftrace_scope_, number)
#define ROOFTRACE_PASTE_(a, b) a##b __attribute__((unused))
#endif

#endif  // ROOFTRACE_HPP
