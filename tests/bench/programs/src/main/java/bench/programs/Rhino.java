package bench.programs;

import bench.Program;
import org.mozilla.javascript.Context;
import org.mozilla.javascript.Script;

/** Runs JavaScript, which Rhino has compiled to bytecode. */
public class Rhino implements Program {
    private static final String SOURCE = """
        function Tree(depth) { if (depth) { this.left = new Tree(depth - 1); this.right = new Tree(depth - 1); } }
        Tree.prototype.size = function () { return this.left ? 1 + this.left.size() + this.right.size() : 1; };
        function primes(limit) {
            var composite = [], found = [];
            for (var n = 2; n < limit; n++) {
                if (composite[n]) continue;
                found.push(n);
                for (var m = n * n; m < limit; m += n) composite[m] = true;
            }
            return found;
        }
        var groups = {};
        primes(10000).map(String).sort().forEach(function (text) {
            var key = text.replace(/[13]/g, "x").slice(-2);
            (groups[key] = groups[key] || []).push(text);
        });
        new Tree(11).size() + ":" + JSON.stringify(JSON.parse(JSON.stringify(groups)));
        """;

    private final Context context = Context.enter();
    private final Script script = context.compileString(SOURCE, "script", 1, null);

    @Override
    public long run() {
        String result = Context.toString(script.exec(context, context.initSafeStandardObjects()));
        check(result.startsWith("4095:") && result.contains("\"9973\""), "the tree and the primes are right");
        return result.hashCode();
    }
}
