/* The runtime for C, and for any language that can call C. ml/runtime/trader.hpp says what each
 * call and field means. A function that returns an int gives 0, or the exit code that mltrade would
 * give, and then mlt_error() says why. */
#ifndef MLTRADE_H
#define MLTRADE_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mlt_trader mlt_trader;

enum { MLT_VOTE, MLT_MEAN };
enum { MLT_MARKET, MLT_LIMIT, MLT_IMMEDIATE_OR_CANCEL };
enum { MLT_TRADING, MLT_WARMING_UP, MLT_HALTED, MLT_CLOSING, MLT_GUARDED, MLT_UNTRUSTED };

/* In each of the inputs a field that is left at 0 means "none" or "the default". */
typedef struct {
  const char* trusted_key; /* the path of a public key in PEM */
  const double* weights;   /* one for each bundle */
  double max_age_s;
  int32_t combine;
} mlt_options;

typedef struct {
  int64_t time_ns;
  double open, high, low, close, volume;
  const double* extra;
  size_t extra_count;
  const double* spread;
  int64_t now_ns;
} mlt_bar;

typedef struct {
  double units, price;
  int32_t forced;
} mlt_fill;

typedef struct {
  double equity;
  const mlt_fill* fills; /* at most 1,024 */
  size_t fill_count;
  double lowest_equity;
} mlt_account;

typedef struct {
  int32_t action; /* 9 * exposure + 3 * order_type + urgency */
  int32_t order_type;
  int32_t standing;
  int32_t close_with_next_bar;
  double exposure; /* from -1 to 1 */
  double units, limit_price, position, confidence, disagreement;
  const char* drifting_feature; /* its name, which lasts as long as the trader, or NULL */
} mlt_decision;

/* `options` may be NULL. */
int mlt_open(const char* const* bundles, size_t count, const mlt_options* options,
             mlt_trader** trader);
int mlt_copy(const mlt_trader* trader, mlt_trader** copy);
void mlt_close(mlt_trader* trader);

int mlt_warm_up(mlt_trader* trader, const mlt_bar* bar);
int mlt_decide(mlt_trader* trader, const mlt_bar* bar, const mlt_account* account,
               mlt_decision* decision);

/* The same, with the position that the broker holds after those fills. */
int mlt_decide_holding(mlt_trader* trader, const mlt_bar* bar, const mlt_account* account,
                       double position, mlt_decision* decision);

/* Why the last decision could only reduce the position, or "". The text is never freed. */
const char* mlt_distrust(const mlt_trader* trader);

/* Sets one of the keys of ml/runtime/limits.hpp, such as "account.max_drawdown" to "0.1". */
int mlt_set_limit(mlt_trader* trader, const char* key, const char* value);

/* Returns the state's size, or 0 after an error, and writes the state if it fits in `capacity`. */
size_t mlt_save(const mlt_trader* trader, void* state, size_t capacity);
int mlt_restore(mlt_trader* trader, const void* state, size_t size);

/* A portfolio. ml/runtime/portfolio_trader.hpp says what each call means. */
typedef struct mlt_portfolio mlt_portfolio;

typedef struct {
  const char* symbol;
  mlt_bar bar;
} mlt_symbol_bar;

typedef struct {
  const char* symbol;
  mlt_fill fill;
} mlt_symbol_fill;

typedef struct {
  const char* symbol;
  double units;
} mlt_symbol_position;

typedef struct {
  double equity;
  const mlt_symbol_fill* fills;
  size_t fill_count;
  double lowest_equity;
  const mlt_symbol_position* positions; /* unless NULL, all that the broker holds */
  size_t position_count;
} mlt_portfolio_account;

typedef struct {
  const char* symbol;
  mlt_decision decision; /* whose exposure is a share of equity */
  const char* distrust;  /* as mlt_distrust() gives it */
} mlt_symbol_decision;

/* `options` may be NULL, and has no weights. */
int mlt_portfolio_open(const char* bundle, const mlt_options* options, mlt_portfolio** portfolio);
void mlt_portfolio_close(mlt_portfolio* portfolio);

int mlt_portfolio_warm_up(mlt_portfolio* portfolio, const mlt_symbol_bar* bars, size_t count);
/* The decisions and their texts belong to the portfolio, and last until its next call. */
int mlt_portfolio_decide(mlt_portfolio* portfolio, const mlt_symbol_bar* bars, size_t count,
                         const mlt_portfolio_account* account,
                         const mlt_symbol_decision** decisions, size_t* decision_count);

int mlt_portfolio_set_limit(mlt_portfolio* portfolio, const char* key, const char* value);
size_t mlt_portfolio_save(const mlt_portfolio* portfolio, void* state, size_t capacity);
int mlt_portfolio_restore(mlt_portfolio* portfolio, const void* state, size_t size);

/* Of this thread's last call that failed. */
const char* mlt_error(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
