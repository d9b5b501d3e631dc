#pragma once

namespace ml::report {

// A class such as `agent` or `long` sets the colour --c, which marks, bars and legends all use.
inline constexpr const char* kStyleSheet = R"css(
:root { color-scheme: light dark; --page: #fff; --ink: #1b2330; --soft: #5b6676; --line: #e2e6ec;
  --card: #f5f7fa; --faint: #a3adbb; --blue: #1f62d0; --pale: #8db1ec; --orange: #d9690f;
  --gold: #b98a12; --purple: #9a63c7; --green: #15804b; --red: #c2372f; --amber: #9a6100 }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #12161d; --ink: #e4e9f0; --soft: #9aa6b6; --line: #2a323e; --card: #1b212b;
    --faint: #667182; --blue: #6ba3ff; --pale: #3f67a8; --orange: #f29444; --gold: #d4ab45;
    --purple: #bb8fe0; --green: #4cc389; --red: #f07a72; --amber: #e5b04e } }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 40px 24px; max-width: 1040px; background: var(--page);
  color: var(--ink); font: 15px/1.5 Inter, system-ui, "Segoe UI", Helvetica, Arial, sans-serif;
  print-color-adjust: exact }
h1, p, li, dd { overflow-wrap: anywhere }
h1 { margin: 2px 0; font-size: 28px; line-height: 1.25 }
h2 { margin: 0 0 4px; font-size: 19px }
h3 { margin: 8px 0 0; font-size: 14px }
header p, footer, .note, small, figcaption, dt, th, .indent, .tiles span { color: var(--soft) }
header p { margin: 0 }
section { margin-top: 44px; break-inside: avoid }
footer { margin-top: 44px; padding-top: 16px; border-top: 1px solid var(--line); font-size: 13px }
small { display: block; font-size: 12.5px }
code { font-size: 13px }
.note { margin: 0 0 12px; font-size: 14px }
.scroll + .note, details { margin-top: 12px }
summary { cursor: pointer; color: var(--blue) }

.agent, .long { --c: var(--blue) } .seed { --c: var(--pale) } .short { --c: var(--orange) }
.market { --c: var(--gold) } .rule { --c: var(--purple) } .faint { --c: var(--faint) }
.ink { --c: var(--ink) } .oracle, .edge, .passed { --c: var(--green) } .missed { --c: var(--red) }
.no_evidence { --c: var(--amber) }

.verdict { margin-top: 24px; padding: 22px 24px; border-radius: 10px; background: var(--card);
  border-top: 4px solid var(--c, var(--faint)) }
.verdict h2 { font-size: 24px; color: var(--c, var(--ink)) }
.verdict p { margin: 0; font-size: 17px }
.checks, .tiles { display: grid; grid-template-columns: repeat(4, 1fr); gap: 16px }
.checks { margin: 18px 0 0; padding: 16px 0 0; border-top: 1px solid var(--line); font-size: 14px }
.checks li { display: flex; gap: 9px }
.checks i { flex: none; width: 20px; height: 20px; border-radius: 50%; background: var(--c);
  color: var(--page); font: 700 12px/20px sans-serif; text-align: center }
.checks b, .tiles b { display: block; font-weight: 600 }
.tiles { margin-top: 24px; padding: 0 24px; font-size: 14px }
.tiles b { font-size: 26px; line-height: 1.3; overflow-wrap: anywhere }
.remarks { margin: 20px 0 0; padding: 0 24px 0 42px; color: var(--soft); font-size: 14px }
.remarks b { color: var(--amber); font-weight: 600 }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(280px, 1fr)); gap: 16px 40px }
.pair > div { min-width: 0 }

figure { margin: 8px 0 12px }
figcaption { padding-left: 56px; font-size: 12px; text-align: center }
.plot { padding: 6px 4px 24px 56px }
.plot > svg { display: block; overflow: visible }
text { fill: var(--soft); font-size: 12px }
.grid { stroke: var(--line) } .zero { stroke: var(--faint) }
path { fill: none; stroke: var(--c); stroke-width: 1.4; stroke-linejoin: round;
  vector-effect: non-scaling-stroke }
path.thin { stroke-width: 1 } path.bold { stroke-width: 2 }
path.area { fill: var(--c); fill-opacity: .18; stroke-width: 1 }
rect { fill: var(--c); shape-rendering: crispEdges }
circle { fill: var(--c) }
.legend { display: flex; flex-wrap: wrap; gap: 2px 18px; margin-bottom: 6px; font-size: 13px }
.legend i { display: inline-block; margin-right: 6px; background: var(--c); vertical-align: middle }
.stroke { width: 16px; height: 3px } .box { width: 12px; height: 12px; opacity: .5 }
.dot { width: 8px; height: 8px; border-radius: 50% }

.scroll { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th { font-size: 13px; font-weight: 500 }
th, td { padding: 6px 0 6px 14px; border-bottom: 1px solid var(--line); text-align: right;
  white-space: nowrap }
th:first-child, td:first-child { padding-left: 0; text-align: left }
td:has(.bar) { width: 50% }
.mix td:first-child { min-width: 10em } .mix td:last-child { min-width: 4.2em }
.months { margin-bottom: 20px } .months table { table-layout: fixed }
.months th, .months td { padding: 1px; border: 0; text-align: center }
.months th:first-child, .months td:first-child { text-align: left }
.months span { display: block; padding: 4px 0; border-radius: 3px; overflow: hidden;
  background: color-mix(in srgb, var(--c) var(--s), transparent) }
.indent { padding-left: 12px }
.bar { display: block; position: relative; height: 12px; min-width: 30px }
.bar i { position: absolute; height: 100%; min-width: 1px; border-radius: 2px; background: var(--c) }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 4px 20px; margin: 8px 0 0;
  font-size: 14px }
dd { margin: 0 }

@media (max-width: 760px) {
  body { padding: 24px 14px }
  h1 { font-size: 22px }
  section { margin-top: 36px }
  .verdict { padding: 16px } .verdict h2 { font-size: 21px } .verdict p { font-size: 15px }
  .checks { grid-template-columns: 1fr; gap: 10px }
  .tiles { grid-template-columns: 1fr 1fr; padding: 0 } .tiles b { font-size: 22px }
  .remarks { padding: 0 0 0 18px }
  .wide { display: none }
  path { stroke-width: 1 } path.thin { stroke-width: .8 } path.bold { stroke-width: 1.4 }
  table { font-size: 12px } th, td { padding-left: 6px } code, th { font-size: 11.5px }
  td:first-child { white-space: normal } .indent { display: block }
  .months th, .months td { padding: 1px 0; font-size: 9px; letter-spacing: -.5px }
  .months th:last-child { width: 32px }
}
)css";

}  // namespace ml::report
