"""Writes a random Java program that always ends, and prints a checksum for each of its methods.

The methods are called with tame arguments until they are compiled, and then with wild ones, so that paths and receivers
that the compiler has not seen turn up. Run as a script with a seed to print one program.
"""

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

INTEGRAL = ["int", "long", "byte", "short", "char"]
NUMERIC = [*INTEGRAL, "float", "double"]
COMMON = ["int", "int", "int", "long", "long", "double", *NUMERIC]
EDGES = {
    "int": "0 1 -1 2 3 7 8 31 32 33 -8 255 65535 1000003 Integer.MAX_VALUE Integer.MIN_VALUE",
    "long": "0L 1L -1L 2L 10L 63L 64L 0xffffffffL 0x80000000L 1234567890123L Long.MAX_VALUE Long.MIN_VALUE",
    "float": "0f -0f 1f -1.5f 3e9f 1e-40f Float.NaN Float.POSITIVE_INFINITY",
    "double": "0.0 -0.0 1.0 0.1 -2.5 1e19 1e-310 Double.NaN Double.NEGATIVE_INFINITY",
}
FUNCTIONS = {
    "int": "Math.abs/1 Math.min/2 Math.max/2 Integer.bitCount/1 Integer.numberOfLeadingZeros/1 Integer.reverseBytes/1 "
    "Integer.numberOfTrailingZeros/1 Integer.rotateLeft/2 Integer.compareUnsigned/2 Math.floorMod/2 Math.addExact/2",
    "long": "Math.abs/1 Math.min/2 Math.max/2 Long.bitCount/1 Long.numberOfLeadingZeros/1 Long.reverseBytes/1 "
    "Long.compare/2 Math.multiplyHigh/2 Math.unsignedMultiplyHigh/2 Long.divideUnsigned/2 Math.multiplyExact/2",
    "float": "Math.abs/1 Math.min/2 Math.max/2 Math.round/1 Float.floatToIntBits/1 Float.compare/2",
    "double": "Math.abs/1 Math.min/2 Math.max/2 Math.sqrt/1 Math.floor/1 Math.ceil/1 Math.rint/1 Math.round/1",
}
SKEWS = ["", "", "", "", "", " + 1", " - 1", " + 8", " + d"]
CAUGHT = ["ArithmeticException", "NullPointerException", "IndexOutOfBoundsException", "RuntimeException", "Quiet"]

FRAME = """import java.util.*;
import java.util.function.*;

public class Made {
    interface Mixer { default int mix(int x) { return x ^ 5; } }
    static class Node implements Mixer, Cloneable {
        %(fields)s
        volatile int shared;
        Node next;
        Node() { }
        Node(int x, Node n) { intField = x; next = n; }
        int step(int x) { return x + intField++; }
        Node copy() { try { return (Node) clone(); } catch (CloneNotSupportedException e) { return null; } }
        final synchronized long locked(long x) { return longField += 7 / x; }
    }
    static class Twice extends Node { int step(int x) { return x * 2; } public int mix(int x) { return 9 / x; } }
    static final class Less extends Twice { int step(int x) { return super.step(x) - --shared; } }
    %(statics)s
    static final Node[] NODES = {new Node(), new Node(3, new Node()), new Twice(), new Less(), null};
    record Pair(int first, long second) { Pair swap() { return new Pair((int) second, first); } }
    static class Quiet extends RuntimeException { Quiet() { super(null, null, false, false); } }
    static long sum;
    static void note(long x) { sum = sum * 31 + x; }
    static void note(double x) { note(Double.doubleToLongBits(x)); }
    static void note(Throwable e) { note(e.getClass().getName().length()); }
    static void note(Node n) { note(n == null ? -1 : n.intField + n.longField + n.shared); }
    interface Subject { long run(int a, long b, double c, Node n, int d, float e); }
%(methods)s
    public static void main(String[] args) {
        Subject[] subjects = {%(subjects)s};
        Random random = new Random(1);
        for (int round = 0; round < 3; round++) {
            for (Subject subject : subjects) {
                for (int i = 0; i < %(calls)d; i++) {
                    int wild = round == 0 ? 0 : random.nextInt(4);
                    int a = wild == 3 ? random.nextInt() : wild == 2 ? random.nextInt(9) - 4 : 1 + i %% 3;
                    long b = wild == 3 ? random.nextLong() : a + wild;
                    try {
                        note(subject.run(a, b, b / 3.0, NODES[round == 0 ? 1 : random.nextInt(5)], i %% 11, a));
                    } catch (RuntimeException e) {
                        note(e);
                    }
                }
                %(summary)s
                System.out.println(sum);
            }
        }
    }
}
"""


@dataclass
class Writer:
    """Writes one method."""

    dice: random.Random
    callees: list[str]
    variables: dict[str, str] = field(default_factory=dict)  # name: type
    counters: list[str] = field(default_factory=list)  # of the loops that are open
    names: int = 0

    def pick(self, *choices: Callable[[], str]) -> str:
        return self.dice.choice(choices)()

    def fresh(self) -> str:
        self.names += 1
        return f"v{self.names}"

    def variable(self, kind: str) -> str:
        return self.dice.choice([name for name, own in self.variables.items() if own == kind] or [f"{kind}Static"])

    def node(self, depth: int) -> str:
        if depth <= 0 or self.dice.random() < 0.8:
            return self.variable("Node")
        return self.pick(
            lambda: f"{self.node(depth - 1)}.next",
            lambda: f"NODES[{self.value('int', depth - 1)} & 3]",
            lambda: f"new Node({self.value('int', depth - 1)}, {self.node(0)})",
            lambda: f"((Twice) {self.node(depth - 1)})",
            lambda: f"{self.node(depth - 1)}.copy()",
            lambda: f"({self.condition(depth - 1)} ? {self.node(depth - 1)} : new Less())",
        )

    def index(self, depth: int) -> str:
        if self.counters and self.dice.random() < 0.7:
            return self.dice.choice(self.counters) + self.dice.choice(["", "", " + 1", " - 1", " + d"])
        return self.value("int", depth - 1) + self.dice.choice([" & 15", " & 15", " & 7", " % 16", " >>> 28"])

    def place(self, kind: str, depth: int) -> str:
        if depth <= 0 or self.dice.random() < 0.5:
            return self.variable(kind)
        return self.pick(
            lambda: f"{kind}Array[{self.index(depth)}]",
            lambda: f"{self.node(depth - 1)}.{kind}Field",
            lambda: f"{self.node(depth - 1)}.{'shared' if kind == 'int' else kind + 'Field'}",
            lambda: f"{kind}Static",
        )

    def condition(self, depth: int) -> str:
        kind = self.dice.choice(COMMON)
        if depth <= 0 or self.dice.random() < 0.6:
            test = self.dice.choice(["<", "<=", ">", ">=", "==", "!="])
            return f"({self.place(kind, depth)} {test} {self.value(kind, depth - 1)})"
        return self.pick(
            lambda: f"({self.condition(depth - 1)} {self.dice.choice(['&&', '||', '^'])} {self.condition(depth - 1)})",
            lambda: f"(!{self.condition(depth - 1)})",
            lambda: f"({self.node(depth - 1)} instanceof {self.dice.choice(['Twice', 'Less', 'Mixer'])})",
            lambda: f"((Node) {self.node(depth - 1)} == {self.dice.choice(['null', self.node(0)])})",
        )

    def operator(self, kind: str) -> str:
        bitwise = ["&", "|", "^", "<<", ">>", ">>>"] if kind in INTEGRAL else []
        return self.dice.choice(["+", "+", "-", "-", "*", "*", "/", "%", *bitwise])

    def call(self, depth: int) -> str:
        if self.callees and not self.counters and self.dice.random() < 0.4:
            number, wide, real = (self.value(kind, depth - 1) for kind in ("int", "long", "double"))
            return f"{self.dice.choice(self.callees)}({number}, {wide}, {real}, {self.node(0)}, d, e)"
        return f"{self.node(depth - 1)}.{self.dice.choice(['step', 'mix', 'locked'])}({self.value('int', depth - 1)})"

    def function(self, kind: str, depth: int) -> str:
        kind = kind if kind in FUNCTIONS else "int"
        name, count = self.dice.choice(FUNCTIONS[kind].split()).split("/")
        return f"{name}({', '.join(f'({kind}) {self.value(kind, depth - 1)}' for _ in range(int(count)))})"

    def short_lived(self, depth: int) -> str:
        """A number that passes through an object which need not be made."""
        number, wide = self.value("int", depth - 1), self.value("long", depth - 1)
        return self.pick(
            lambda: f"new Pair({number}, {wide}).swap().{self.dice.choice(['first', 'second', 'hashCode'])}()",
            lambda: f"(new long[] {{{number}, {wide}}})[{self.dice.choice(['0', '1', 'd & 1'])}]",
            lambda: f"(new int[2][d - 1])[{number} & 1].length",
            lambda: f"({self.dice.choice([number, wide])} % {self.dice.choice([2, 4, 64])} == 0 ? 3 : 4)",
            lambda: f"Integer.valueOf({number}) + Long.valueOf({wide})",
            lambda: f"Optional.of({number}).map(x -> x + d).filter(x -> x != 3).orElse(1).intValue()",
        )

    def value(self, kind: str, depth: int) -> str:
        if depth <= 0 or self.dice.random() < 0.15:
            edge = f"(({kind}) {self.dice.choice(EDGES.get(kind, EDGES['int']).split())})"
            counters = self.counters if kind == "int" else []
            return self.dice.choice([edge, self.variable(kind), self.variable(kind), *counters])

        def operand() -> str:
            return self.value(kind, depth - 1)

        def operation() -> str:
            operator = self.operator(kind)
            is_safe_divisor = operator in "/%" and kind in INTEGRAL and self.dice.random() < 0.9
            return f"{operand()} {operator} ({operand()}{' | 1' * is_safe_divisor})"

        inner = self.pick(
            *[operation] * 5,
            lambda: self.place(kind, depth),
            lambda: self.place(kind, depth),
            lambda: self.place(kind, depth) + self.dice.choice(["++", "--"]),
            lambda: f"-{operand()}",
            lambda: self.value(self.dice.choice(NUMERIC), depth - 1),
            lambda: f"{self.condition(depth - 1)} ? {operand()} : {operand()}",
            lambda: self.function(kind, depth),
            lambda: self.call(depth),
            lambda: self.short_lived(depth),
        )
        return f"(({kind}) ({inner}))"

    def block(self, depth: int) -> str:
        outer = dict(self.variables)
        lines = [self.statement(depth - 1) for _ in range(self.dice.randint(1, 4))]
        self.variables = outer
        return "{\n" + "\n".join(lines) + "\n}"

    def declaration(self) -> str:
        kind, name, depth = self.dice.choice([*COMMON, "Node", "Node"]), self.fresh(), self.dice.choice([0, 1, 1, 2])
        line = f"{kind} {name} = {self.node(depth) if kind == 'Node' else self.value(kind, depth)};"
        self.variables[name] = kind
        return line

    def local_object(self) -> str:
        name, made = self.fresh(), self.dice.choice(["new Node()", "new Less()", f"new Node(a, {self.node(0)})"])
        self.variables[name] = "Node"
        return f"Node {name} = {made};"

    def lane(self, kind: str, index: str, depth: int) -> str:
        if depth <= 0 or self.dice.random() < 0.2:
            source = kind if self.dice.random() < 0.8 else self.dice.choice(NUMERIC)
            element = f"({kind}) {source}{self.dice.choice(['Row', 'Column'])}[{index}{self.dice.choice(SKEWS)}]"
            return self.dice.choice([element, element, element, self.value(kind, 0)])
        left, right = (self.lane(kind, index, depth - 1) for _ in range(2))
        ways = [f"{left} {operator} {right}" for operator in ("+-*&|^" if kind in INTEGRAL else "+-*/")]
        ways += [f"-({left})", f"Math.abs({left})", f"Math.{self.dice.choice(['min', 'max'])}({left}, {right})"]
        shift = f"{left} {self.dice.choice(['<<', '>>', '>>>'])} {self.dice.choice([1, 5, 9, 33])}"
        ways += (
            [shift, f"{left} & 255"]
            if kind in INTEGRAL
            else [f"Math.{name}({left})" for name in ("sqrt", "floor", "rint")]
        )
        return f"(({kind}) ({self.dice.choice([*ways, f'{left} > {right} ? {left} : 1'])}))"

    def sweep(self) -> str:
        """A loop over long arrays, of the kind that may be vectorised or unrolled. A row may be the column too."""
        kind, index, total = self.dice.choice(COMMON), self.fresh(), self.fresh()
        start, end = self.dice.choice(["0", "1", "9", "d"]), self.dice.choice(["90", "80 + d", "(a & 127)", "d * 9"])

        def store() -> str:
            target = f"{kind}{self.dice.choice(['Row', 'Column'])}[{index}{self.dice.choice(SKEWS)}]"
            return f"{target} = {self.lane(kind, index, self.dice.randint(0, 2))};"

        def gather() -> str:
            value = self.lane(kind, index, self.dice.randint(0, 1))
            ways = [f"{total} += {value};", f"{total} = Math.{self.dice.choice(['min', 'max'])}({total}, {value});"]
            return self.dice.choice(ways + [f"{total} {self.dice.choice('^|&')}= {value};"] * (kind in INTEGRAL))

        def choice() -> str:
            return f"if ({self.lane(kind, index, 0)} > {total}) {store()} else {{ {gather()} }}"

        body = " ".join(
            self.pick(store, store, store, gather, gather, choice) for _ in range(self.dice.choice([1, 1, 1, 2, 3]))
        )
        wide = self.dice.choice(["int", "int", "long"]) if kind in INTEGRAL and kind != "long" else kind
        aliasing = self.dice.choice(["", "", f"if (d == 7) {kind}Column = a == 2 ? {kind}Row : {kind}Row.clone();"])
        stir = f"{kind}Row[d * 9] = ({kind}) (sum >> 7); {kind}Column[(int) sum & 63] = ({kind}) (int) sum;"
        upwards = f"{start}; {index} {self.dice.choice(['<', '<', '<='])} {end}; {index}"
        downwards = f"{end}; {index} {self.dice.choice(['>', '>='])} {start}; {index}"
        head = self.dice.choice([f"{upwards}++", f"{downwards}--"] * 2 + [f"{upwards} += 3", f"{downwards} -= 2"])
        loop = f"for (int {index} = {head}) {{ {body} }}"
        return f"{{ {wide} {total} = a; {aliasing} {stir} {loop} note({total}); note(Arrays.hashCode({kind}Row)); }}"

    def assignment(self) -> str:
        kind = self.dice.choice(COMMON)
        return f"{self.place(kind, 2)} {self.dice.choice(['', self.operator(kind)])}= {self.value(kind, 3)};"

    def loop(self, depth: int) -> str:
        name, start = self.fresh(), self.dice.choice(["0", "0", "1", "d & 7", "-1"])
        end = self.dice.choice(["4", "(d & 15)", "intArray.length", "(a & 7)", "17"] if not self.counters else ["3"])
        head = self.dice.choice(
            [
                f"int {name} = {start}; {name} < {end}; {name}++",
                f"int {name} = {start}; {name} <= {end}; {name} += 3",
                f"int {name} = {end} - 1; {name} >= 0; {name}--",
            ]
        )
        self.counters.append(name)
        body = self.block(depth)
        self.counters.pop()
        return f"for ({head}) {body}"

    def in_range(self, depth: int) -> str:
        """Uses an element whose index needs no check, in a loop that the test is inside or outside of."""
        array, index, turn = f"{self.dice.choice(NUMERIC)}Array", self.variable("int"), self.fresh()
        heads = [f"if ({index} >= 0 && {index} < {array}.length)", f"for (int {turn} = 0; {turn} < (d & 7); {turn}++)"]
        self.dice.shuffle(heads)
        return f"{' '.join(heads)} {{ note({array}[{index}]); {self.block(depth - 1)} }}"

    def leave(self) -> str:
        ways = [f"return {self.value('long', 1)}", "throw new IllegalStateException()", "throw new Quiet()"]
        return f"if {self.condition(0)} {self.dice.choice(ways + ['break', 'continue'] * 2 * len(self.counters))};"

    def switch(self, depth: int) -> str:
        keys = self.dice.sample(self.dice.choice([range(-2, 6), range(-300, 300, 100)]), 3)
        labels = [*(f"case {key}" for key in keys), "default"]
        cases = [f"{label}: {self.block(depth - 1)} {self.dice.choice(['break;', ''])}" for label in labels]
        return f"switch ({self.value('int', 1)}) {{ {' '.join(cases)} }}"

    def attempt(self, depth: int) -> str:
        name, ending = self.fresh(), self.dice.choice(["", "", f" finally {self.block(depth - 1)}"])
        handler = f"{{ note({self.dice.choice([name, 1])}); {self.block(depth - 1)} }}"
        return f"try {self.block(depth)} catch ({self.dice.choice(CAUGHT)} {name}) {handler}{ending}"

    def copy(self) -> str:
        array = f"{self.dice.choice(NUMERIC)}Array"
        return self.pick(
            lambda: f"System.arraycopy({array}, {self.index(1)}, {array}, {self.index(1)}, d);",
            lambda: f"{array} = {array}.clone();",
            lambda: f"{array} = Arrays.copyOf({array}, 16 + (d & 3));",
        )

    def statement(self, depth: int) -> str:
        if depth <= 0 or self.dice.random() < 0.5:
            return self.pick(
                *[self.assignment] * 5,
                *[self.declaration] * 3,
                lambda: f"note({self.value(self.dice.choice(COMMON), 2)});",
                lambda: f"{self.variable('Node')} = {self.node(2)};",
                self.copy,
                self.local_object,
                self.leave if self.counters else self.sweep,
                self.leave,
            )
        return self.pick(
            lambda: f"if {self.condition(2)} {self.block(depth)}",
            lambda: f"if {self.condition(2)} {self.block(depth)} else {self.block(depth)}",
            lambda: self.loop(depth),
            lambda: self.loop(depth),
            lambda: self.in_range(depth),
            lambda: self.switch(depth),
            lambda: self.attempt(depth),
            lambda: self.attempt(depth),
            lambda: f"synchronized ({self.node(1)}) {self.block(depth)}",
        )

    def survive(self, depth: int) -> str:
        name = self.fresh()
        return f"try {self.block(depth + 1)} catch (RuntimeException {name}) {{ note({self.dice.choice([name, 2])}); }}"

    def method(self, name: str, depth: int) -> str:
        self.variables = {"a": "int", "b": "long", "c": "double", "n": "Node", "e": "float"}
        # Many statements throw, and the code after them should run too.
        starts = [self.declaration, self.declaration, self.local_object, self.sweep]
        lines = [self.pick(*starts) if i % 3 else self.survive(depth) for i in range(2 + 3 * depth)]
        lines += [f"note({variable});" for variable in self.variables if self.dice.random() < 0.7]
        head = f"static {self.dice.choice(['', '', 'synchronized'])} long {name}"
        body = "\n".join(lines)
        return (
            f"{head}(int a, long b, double c, Node n, int d, float e) {{\n{body}\nreturn {self.value('long', 1)};\n}}"
        )


def write_program(seed: int, methods: int = 40, calls: int = 700) -> str:
    """The source of a class named Made. Its first methods are small, and the others may call them."""
    dice, names, small = random.Random(seed), [f"m{i}" for i in range(methods)], methods // 4
    bodies = [
        Writer(dice, names[:small] if i >= small else []).method(name, dice.randint(1, 3) if i >= small else i % 2)
        for i, name in enumerate(names)
    ]
    return FRAME % {
        "fields": " ".join(f"{kind} {kind}Field;" for kind in NUMERIC),
        "statics": " ".join(
            f"static {k} {k}Static = 3; static {k}[] {k}Array = new {k}[16], {k}Row = new {k}[104], "
            f"{k}Column = new {k}[104];"
            for k in NUMERIC
        ),
        "methods": "\n".join(bodies),
        "subjects": ", ".join(f"Made::{name}" for name in names),
        "summary": " ".join(f"note({k}Static); note(Arrays.hashCode({k}Array));" for k in NUMERIC),
        "calls": calls,
    }


if __name__ == "__main__":
    print(write_program(int(sys.argv[1])))
