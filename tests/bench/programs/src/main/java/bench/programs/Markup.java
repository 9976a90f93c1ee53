package bench.programs;

import bench.Program;
import bench.Samples;
import org.commonmark.parser.Parser;
import org.commonmark.renderer.html.HtmlRenderer;
import org.jsoup.Jsoup;
import org.jsoup.safety.Safelist;

/** Renders Markdown with commonmark-java, then cleans and queries the HTML with jsoup. */
public class Markup implements Program {
    private static final int SECTIONS = 200;

    private final StringBuilder markdown = new StringBuilder();

    public Markup() {
        Samples samples = new Samples();
        for (int i = 0; i < SECTIONS; i++) {
            markdown.append("## %s\n\n%s *%s* <script>x</script>\n\n- [%s](https://example.com/%d)\n- `%s`\n\n> %s\n\n"
                    .formatted(samples.words(3), samples.words(30), samples.word(), samples.word(), i, samples.word(),
                            samples.words(9)));
        }
    }

    @Override
    public long run() {
        String html = HtmlRenderer.builder().build().render(Parser.builder().build().parse(markdown.toString()));
        var page = Jsoup.parse(Jsoup.clean(html, Safelist.relaxed()));
        check(page.select("ul > li a[href^=https]").size() == SECTIONS, "every link is kept");
        check(page.select("script").isEmpty(), "no script is kept");
        return page.text().hashCode();
    }
}
