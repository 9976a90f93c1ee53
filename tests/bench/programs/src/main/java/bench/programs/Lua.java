package bench.programs;

import bench.Program;
import org.luaj.vm2.LuaValue;
import org.luaj.vm2.lib.jse.JsePlatform;

/** A script in LuaJ's bytecode interpreter. */
public class Lua implements Program {
    private static final String SOURCE = """
        local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
        local rows, counts = {}, {}
        for i = 1, 2000 do rows[i] = {name = "row" .. (i * 7919 % 501), weight = i * 31 % 97 / 4} end
        table.sort(rows, function(a, b) return a.weight < b.weight or a.weight == b.weight and a.name < b.name end)
        for _, row in ipairs(rows) do counts[row.name] = (counts[row.name] or 0) + row.weight end
        return fib(18) .. ":" .. counts.row7 .. rows[1000].name:upper()
        """;

    private final LuaValue script = JsePlatform.standardGlobals().load(SOURCE);

    @Override
    public long run() {
        String result = script.call().tojstring();
        check(result.startsWith("2584:"), "the numbers are right");
        return result.hashCode();
    }
}
