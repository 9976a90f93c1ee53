package bench.programs;

import bench.Program;
import groovy.lang.GroovyShell;
import groovy.lang.Script;

/** Runs dynamic Groovy, whose calls are invokedynamic sites that it relinks. */
public class Groovy implements Program {
    private static final String SOURCE = """
        class Account {
            def name, balance = 0
            def deposit(amount) { balance += amount; this }
        }
        def fib(n) { n < 2 ? n : fib(n - 1) + fib(n - 2) }
        def accounts = (1..300).collect { new Account(name: "user${it % 40}") }
        accounts.eachWithIndex { account, i -> 5.times { account.deposit(i * it) } }
        def totals = accounts.groupBy { it.name.toString() }.collectEntries { name, own -> [name, own*.balance.sum()] }
        "${fib(18)}:" + totals.findAll { it.value % 3 == 0 }.sort { it.value }.keySet().join(',')
        """;

    private final Script script = new GroovyShell().parse(SOURCE);

    @Override
    public long run() {
        String result = script.run().toString();
        check(result.startsWith("2584:user"), "the numbers are right");
        return result.hashCode();
    }
}
