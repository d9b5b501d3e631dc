#include "infra/data/cells/names.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

// Each list has a space before and after every word.
struct Vocabulary {
  std::string_view role;
  std::string_view english;
  std::string_view foreign;
};

// In the order of Role. The foreign words are German, French, Spanish, Portuguese, Italian, Dutch,
// Swedish, Polish and Russian. Chinese, Japanese and Korean stand with English, since their numbers
// are written alike.
constexpr std::array<Vocabulary, kRoles> kVocabulary = {{
    {"time",
     " opentime timeopen starttime unix unixtime unixtimestamp epoch tsrecv tsevent datetime"
     " timestamp timestampms timemsc time date tradedate day localtime windowstart start begin ts t"
     " tradetime transacttime transactiontime eventtime timems dtyyyymmdd closetime timeclose "
     "endtime 日期 交易日期 日付 日時 날짜 "
     "일자 时间 ",
     " datum fecha data zeitstempel zeit tijd tid czas Дата "},
    {"clock", " time timestamp opentime starttime tradetime hour 时间 時刻 ",
     " uhrzeit zeit heure hora ora tijd tid czas Время "},
    {"open", " open openprice priceopen openingprice o 开盘 开盘价 開盤價 始値 시가 ",
     " eroffnung eroffnungskurs erster ouverture ouv ouvr apertura abertura opening oppning"
     " oppningskurs otwarcie Откр "},
    {"high", " high highprice pricehigh h max 最高 最高价 最高價 高値 고가 ",
     " hoch tageshoch hochst hochstkurs haut plushaut maximo maxima massimo hoog hoogste hogst"
     " hogsta najwyzszy Макс "},
    {"low", " low lowprice pricelow l min 最低 最低价 最低價 安値 저가 ",
     " tief tagestief tiefst tiefstkurs bas plusbas minimo minima laag laagste lagst lagsta"
     " najnizszy Мин "},
    {"close",
     " close closeprice priceclose closingprice closelast c last lastprice latest price p settle"
     " settlement settleprice tradeprice 收盘 收盘价 收盤價 終値 종가 ",
     " schluss schlusskurs cloture clot fermeture cierre fechamento fecho chiusura slot slotkoers"
     " stangning slutkurs zamkniecie zuletzt letzter dernier ultimo laatste senaste ostatnio kurs"
     " cours precio preco prezzo koers Цена "},
    {"volume",
     " volume vol basevolume realvolume volumefrom totalvolume sharestraded"
     " numberofshares noofshares tradedvolume volumetraded totaltradedquantity tottrdqty v"
     " basevol totalvol tradedquantity tradedqty 成交量 成交股數 出来高 거래량 ",
     " stucke stuecke stuck nombredetitres volumen volumi volym wolumen Объём Объем "},
    {"adjusted_close", " adjclose adjustedclose closeadj closeadjusted adjusted ",
     " cierreajustado fechamentoajustado clotureajustee "},
    {"symbol",
     " symbol ticker pair instrument stock security asset ric tscode secid instid code name "
     "股票代码 代码 ",
     " symbole simbolo "},
    {"contract", " instrumentid contract contractid ", ""},
    {"split", " stocksplits stocksplit splits split splitratio splitfactor splitcoefficient ", ""},
    {"quote_volume",
     " quotevolume quoteassetvolume volumequote volumeto volumeusd volumeusdt volumeusdc"
     " volumeeur turnover quotevol volusd volusdt volquote tradedvalue valuetraded tottrdval "
     "notional 成交额 "
     "売買代金 ",
     ""},
    {"tick_volume", " tickvol tickvolume ", ""},
    {"lots", " lots lotstraded ", ""},
    {"up_volume", " upvolume upvol volumeup up buyvolume volumebuy buyvol ", ""},
    {"down_volume", " downvolume downvol volumedown down sellvolume volumesell sellvol ", ""},
    {"size", " size qty quantity amount q tradesize tradeqty ", ""},
    {"publisher", " publisherid publisher ", ""},
    {"action", " action ", ""},
    {"bid", " bid bidprice bidpx bidpx00 bestbid bestbidprice bid1 bidprice1 ", ""},
    {"ask", " ask askprice askpx askpx00 bestask bestaskprice ask1 askprice1 offer offerprice ofr ",
     ""},
    {"bid_size",
     " bidsize bidsz bidsz00 bidsiz bidqty bidquantity bidamount bidvolume bidvol bestbidqty"
     " bestbidsize bidsize1 bidvolume1 ",
     ""},
    {"ask_size",
     " asksize asksz asksz00 asksiz askqty askquantity askamount askvolume askvol bestaskqty"
     " bestasksize asksize1 askvolume1 offersize ofrsiz ",
     ""},
}};

// How their names start, in the same languages but for the last two.
constexpr std::array<std::string_view, 12> kMonths = {" jan ene gen ",
                                                      " feb fev ",
                                                      " mar mrz mrt maa ",
                                                      " apr avr abr ",
                                                      " may mai mag mei maj ",
                                                      " jun juin giu ",
                                                      " jul juil lug ",
                                                      " aug aou ago ",
                                                      " sep set ",
                                                      " oct okt out ott ",
                                                      " nov ",
                                                      " dec dez dic "};

bool has_word(std::string_view list, std::string_view word) {
  if (word.empty()) return false;
  std::size_t at = list.find(word, 1);
  while (at != kNowhere && (list[at - 1] != ' ' || list[at + word.size()] != ' ')) {
    at = list.find(word, at + 1);
  }
  return at != kNowhere;
}

// Lower-case letters and digits. A percent sign stays: "Close %" is not a close.
std::string folded(std::string_view text) {
  // By the low five bits of U+00C0 to U+00FF.
  constexpr std::string_view kUnaccented = "aaaaaaaceeeeiiiidnoooooxouuuuyts";
  std::string word;
  while (!text.empty()) {
    const char letter = text[0];
    if (letter == '\xC3' && text.size() > 1) {
      word += kUnaccented[text[1] & 0x1F];
      text.remove_prefix(2);
    } else if (take_prefix(text, "ż")) {
      word += 'z';
    } else if (take_prefix(text, "ę")) {
      word += 'e';
    } else if (!take_prefix(text, kNoBreakSpace)) {
      if (is_letter(letter) || is_digit(letter) || letter == '%')
        word += absl::ascii_tolower(letter);
      text.remove_prefix(1);
    }
  }
  return word;
}

// Folded, and cut at punctuation, before a capital that follows a small letter, and after "volume".
std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words(1);
  for (std::size_t at = 0; at < name.size(); ++at) {
    const bool is_mark = !is_letter(name[at]) && !is_digit(name[at]) && name[at] != '%';
    const bool starts_word =
        at > 0 && absl::ascii_isupper(name[at]) && absl::ascii_islower(name[at - 1]);
    if (!words.back().empty() && (is_mark || starts_word || words.back() == "volume"))
      words.emplace_back();
    if (!is_mark) words.back() += absl::ascii_tolower(name[at]);
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

struct NameRanks {
  std::array<std::optional<int>, kRoles> ranks;
  bool is_foreign = false;
};

using Dictionary = std::unordered_map<std::string_view, NameRanks>;

Dictionary make_dictionary() {
  Dictionary dictionary;
  for (int role = 0; role < kRoles; ++role) {
    int rank = 0;
    for (const bool foreign : {false, true}) {
      const std::string_view list = foreign ? kVocabulary[role].foreign : kVocabulary[role].english;
      for (const absl::string_view word :
           absl::StrSplit(absl::string_view(list.data(), list.size()), ' ', absl::SkipEmpty())) {
        NameRanks& meaning = dictionary[{word.data(), word.size()}];
        meaning.ranks[role] = rank++;
        meaning.is_foreign = foreign;
      }
    }
  }
  return dictionary;
}

NameRanks ranks_of(std::string_view plain) {
  static const Dictionary dictionary = make_dictionary();
  const auto found = dictionary.find(plain);
  return found == dictionary.end() ? NameRanks() : found->second;
}

// The first of the roles from `first` to `last` that has the name.
std::optional<int> role_named(std::string_view plain, Role first, Role last) {
  const NameRanks meaning = ranks_of(plain);
  for (auto role = static_cast<int>(first); role <= static_cast<int>(last); ++role) {
    if (meaning.ranks[role]) return role;
  }
  return std::nullopt;
}

}  // namespace

std::string_view name_of(Role role) { return kVocabulary[static_cast<int>(role)].role; }

std::string plain_name(std::string_view name) {
  if (starts_with_digit(name) && name.substr(1).starts_with(". ")) name.remove_prefix(3);
  // The unit of a volume says which volume it is, so only a time or a price loses its own.
  if (const std::size_t unit = name.find_first_of("(["); unit != kNowhere) {
    std::string bare = folded(name.substr(0, unit));
    if (name.find('%') == kNowhere && role_named(bare, Role::kTime, Role::kClose)) return bare;
  }
  const std::string word = folded(name);
  if (word == "volume" && name.find('$') != kNowhere) return "volumeusd";
  std::string_view plain = word;
  for (const std::string_view zone : {"utc", "gmt"}) {
    take_prefix(plain, zone);
    take_suffix(plain, zone);
  }
  return std::string(plain);
}

std::optional<int> rank_of(std::string_view plain, Role role) {
  return ranks_of(plain).ranks[static_cast<int>(role)];
}

bool is_foreign(std::string_view plain) { return ranks_of(plain).is_foreign; }

bool names_quotes(std::span<const std::string> header) {
  const auto names = [header](Role role) {
    return std::ranges::any_of(header, [role](const std::string& name) {
      return rank_of(plain_name(name), role).has_value();
    });
  };
  return names(Role::kBid) && names(Role::kAsk);
}

int count_roles(std::span<const std::string_view> cells) {
  std::array<bool, kRoles> named{};
  for (const std::string_view cell : cells) {
    if (std::ranges::none_of(cell, is_letter)) continue;
    const std::optional<int> role = role_named(split_name(cell).plain, Role::kTime, Role::kAsk);
    if (role) named[*role] = true;
  }
  const bool is_one_sided =
      named[static_cast<int>(Role::kBid)] != named[static_cast<int>(Role::kAsk)];
  return static_cast<int>(std::ranges::count(named, true)) - (is_one_sided ? 1 : 0);
}

QualifiedName split_name(std::string_view name) {
  constexpr std::size_t kMaxLength = 80;
  QualifiedName whole{.plain = plain_name(name)};
  if (name.size() > kMaxLength || role_named(whole.plain, Role::kTime, Role::kAction)) return whole;

  for (const std::string_view side : {"bid", "ask", "mid"}) {
    std::string_view field = whole.plain;
    if (take_prefix(field, side) && role_named(field, Role::kOpen, Role::kClose)) {
      return {.plain = std::string(field), .symbol = std::string(side)};
    }
  }
  const bool is_pair = name.starts_with("('") && take_suffix(name, "')") && take_prefix(name, "('");
  const std::string_view marks = is_pair ? "'" : "._";
  const std::size_t mark_size = is_pair ? std::string_view("', '").size() : 1;
  for (const std::size_t at : {name.find_first_of(marks), name.find_last_of(marks)}) {
    if (at == kNowhere || at + mark_size > name.size()) continue;
    const std::array parts = {name.substr(0, at), name.substr(at + mark_size)};
    for (const int field : {0, 1}) {
      std::string plain = plain_name(parts[field]);
      // Beside a symbol such as C or V, the longer part is the field.
      const bool is_symbol = plain.size() == 1 && is_pair;
      // Prev.Close is that of the bar before.
      const bool is_other_bar = has_word(" prev previous prior next ", folded(parts[1 - field]));
      if (is_symbol || (is_other_bar && !is_pair) ||
          !role_named(plain, Role::kOpen, Role::kAdjustedClose))
        continue;
      return {.plain = std::move(plain), .symbol = std::string(parts[1 - field])};
    }
  }
  return whole;
}

std::optional<Role> kind_of_volume(std::string_view name) {
  std::optional<Role> kind = Role::kVolume;
  int volumes = 0;
  int assets = 0;
  for (const std::string& word : words_of(name)) {
    const auto is_in = [&](std::string_view list) { return has_word(list, word); };
    if (is_in(" volume 成交量 ")) {
      ++volumes;
    } else if (is_in(" quote dollar dollars money value notional usd usdt usdc busd eur gbp jpy cny"
                     " krw inr chf cad aud hkd brl try mxn rub zar pln sek nok dkk sgd twd idr thb "
                     "€ £ ¥ ")) {
      kind = Role::kQuoteVolume;
    } else if (is_in(" lot lots 手 ")) {
      kind = Role::kLots;
    } else if (!is_in(
                   " base token asset coin coins share shares contract contracts units total trade"
                   " traded trading daily day real candle acc in of px ")) {
      // The code of an asset, as in "Volume BTC", but not as in volume_buy and "Volume SMA".
      const bool is_measure = is_in(
          " buy sell bid ask down delta avg mean sma ema ratio pct log rel rank std"
          " max min lag diff chg norm tick taker maker short long net prev osc roc put puts call "
          "calls ");
      if (is_measure || word.size() < 3 || word.size() > 5 || has_digit(word) || ++assets > 1)
        return std::nullopt;
    }
  }
  return volumes == 1 ? kind : std::nullopt;
}

bool is_continuous_symbol(std::string_view symbol) {
  const std::size_t rank = symbol.rfind('.');
  return rank != kNowhere && rank > 2 && symbol[rank - 2] == '.' &&
         is_digits(symbol.substr(rank + 1));
}

int month_named(std::string_view word) {
  const std::string name = folded(word.substr(0, 8));
  if (name.size() < 3) return 0;
  for (std::size_t month = 0; month < kMonths.size(); ++month) {
    for (const std::size_t letters : {3, 4}) {
      if (has_word(kMonths[month], name.substr(0, letters))) return static_cast<int>(month) + 1;
    }
  }
  return 0;
}

bool is_weekday(std::string_view word) {
  return has_word(" mon tue wed thu fri sat sun ", folded(word).substr(0, 3));
}

}  // namespace ml::data
