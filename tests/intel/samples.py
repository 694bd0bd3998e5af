"""For each language: a valid file, the qualified names that it defines, and an edit that breaks it."""

from typing import NamedTuple


class Sample(NamedTuple):
    text: str
    names: str
    breaking: tuple[str, str]


SAMPLES = {
    "a.py": Sample(
        """\
LIMIT: int = 3

@decorated
class Cart(Base):
    tax = 1

    async def total(self,
                    net):  # A comment.
        local = lambda: 1
        return local

def é(): ...
""",
        "LIMIT Cart Cart.tax Cart.total é",
        ("        return local", "          return local"),
    ),
    "a.js": Sample(
        """\
export const LIMIT = 3;
export const half = (x) => { const local = 1; return x / 2; };
export default class Cart {
  #tax = 1;
  async total(net) { const local = <b>{net}</b>; }
}
Cart.prototype.empty = function () {};
function* $items() {}
test("x", () => { const local = ``; });
module.exports = { pay() {}, refund: () => 1, size: 1 };
""",
        "LIMIT half Cart Cart.#tax Cart.total Cart.empty $items pay refund",
        ("x / 2;", "x / ;"),
    ),
    "a.ts": Sample(
        """\
export interface Priced { price: number; cost(a: { local: 1 }): number }
export type Id = string;
enum Kind { A }
namespace Shop {
  export abstract class Cart<T> {
    private tax = 1;
    total(net: T): number { return 1; }
  }
}
""",
        "Priced Priced.price Priced.cost Id Kind Shop Shop.Cart Shop.Cart.tax Shop.Cart.total",
        ("(net: T)", "(net: T"),
    ),
    "a.tsx": Sample("export const View = (p: Props) => <div>{p.a}</div>;\n", "View", ("</div>", "")),
    "a.go": Sample(
        """\
package shop

const (
\tLimit = ``
)

type Cart struct {
\ttax int
}

type Priced interface{ Cost() int }

func (c *Cart) Total(net int) int {
\tvar local = 1
\treturn local
}

func New[T any]() {}
""",
        "Limit Cart Cart.tax Priced Priced.Cost Cart.Total New",
        ("(net int) int {", "(net int) int"),
    ),
    "a.rs": Sample(
        """\
const LIMIT: &str = r"";
pub struct Cart<T> { tax: T }
enum Kind { Small }
trait Priced { fn cost(&self); }
impl<T> Priced for Cart<T> {
    fn cost(&self) { let local = 1; }
}
macro_rules! twice { () => {} }
mod inner { pub type Id = u8; }
""",
        "LIMIT Cart Cart.tax Kind Kind.Small Priced Priced.cost Cart Cart.cost twice inner inner.Id",
        ("local = 1;", "local = (1;"),
    ),
    "a.java": Sample(
        """\
public class Cart {
    private static final int LIMIT = 3;
    Cart() {}
    @Override
    public Map<String, int[]> total(int net) { int local = 1; return null; }
    enum Kind { SMALL }
    record Line(int a) {}
}
""",
        "Cart Cart.LIMIT Cart.Cart Cart.total Cart.Kind Cart.Kind.SMALL Cart.Line",
        ("return null;", "return null"),
    ),
    "a.c": Sample(
        """\
#define LIMIT 3
struct cart { int tax; };
typedef unsigned id;
int cost(struct cart *c);
static const char *
total(int net) { int local = 1; return 0; }
""",
        "LIMIT cart cart.tax id cost total",
        ("return 0;", "return 0"),
    ),
    "a.cpp": Sample(
        """\
namespace shop {
template <typename T> class Cart {
 public:
  int total(int net) const;
  int &tax() { int local; return t; }
};
using Id = int;
}
int Cart::total(int net) const { return 1; }
""",
        "shop shop.Cart shop.Cart.total shop.Cart.tax shop.Id Cart.total",
        ("return 1; }", "return 1;"),
    ),
    "a.cs": Sample(
        """\
namespace Shop {
  public class Cart {
    const int Limit = 3;
    public int Tax { get; set; }
    [Pure]
    public async Task<int> Total(int net) { var local = 1; return local; }
  }
  interface IPriced { int Cost(); }
}
""",
        "Shop Shop.Cart Shop.Cart.Limit Shop.Cart.Tax Shop.Cart.Total Shop.IPriced Shop.IPriced.Cost",
        ("var local = 1;", "var local = ;"),
    ),
    "a.rb": Sample(
        """\
module Shop
  class Cart < Base
    LIMIT = ''
    def empty?
      local = 1
    end
    def self.build(a) = new
  end
end
""",
        "Shop Shop.Cart Shop.Cart.LIMIT Shop.Cart.empty? Shop.Cart.build",
        ("local = 1\n    end", "local = 1"),
    ),
    "a.php": Sample(
        "<?php\nclass Cart {\n  public function total($net) { return 1; }\n}\n",
        "Cart Cart.total",
        ("return 1;", "return (1;"),
    ),
}
