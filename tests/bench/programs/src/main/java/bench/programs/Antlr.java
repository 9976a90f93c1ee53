package bench.programs;

import bench.Program;
import bench.Samples;
import java.util.Random;
import org.antlr.v4.runtime.CharStreams;
import org.antlr.v4.runtime.CommonTokenStream;
import org.antlr.v4.runtime.ParserInterpreter;
import org.antlr.v4.runtime.tree.ParseTree;
import org.antlr.v4.tool.Grammar;

/** ANTLR interprets a small language's grammar, and parses a program with it. */
public class Antlr implements Program {
    private final Grammar grammar = new Grammar("""
            grammar Small;
            program: statement* EOF;
            statement: NAME '=' value ';' | value ';' | 'if' value '{' statement* '}';
            value: value ('*' | '/') value | value ('+' | '-') value | NAME '(' value (',' value)* ')'
                | '(' value ')' | NAME | NUMBER;
            NAME: [a-z]+;
            NUMBER: [0-9]+;
            SPACE: [ \\n]+ -> skip;
            """);
    private final Samples samples = new Samples();
    private final Random random = new Random(1);
    private final StringBuilder source = new StringBuilder();

    public Antlr() throws Exception {
        for (int i = 0; i < 40; i++) {
            source.append("if %s { %s = %s; %s; }\n".formatted(value(1), samples.word(), value(3), value(2)));
        }
    }

    private String value(int depth) {
        return switch (random.nextInt(depth == 0 ? 2 : 6)) {
            case 0 -> samples.word();
            case 1 -> Integer.toString(random.nextInt(1000));
            case 2 -> samples.word() + "(" + value(depth - 1) + ", " + value(depth - 1) + ")";
            case 3 -> "(" + value(depth - 1) + ")";
            default -> value(depth - 1) + "+-*/".charAt(random.nextInt(4)) + value(depth - 1);
        };
    }

    @Override
    public long run() {
        var tokens = new CommonTokenStream(grammar.createLexerInterpreter(CharStreams.fromString(source.toString())));
        ParserInterpreter parser = grammar.createParserInterpreter(tokens);
        ParseTree tree = parser.parse(grammar.getRule("program").index);
        check(parser.getNumberOfSyntaxErrors() == 0, "the program parses");
        return tree.toStringTree(parser).hashCode();
    }
}
