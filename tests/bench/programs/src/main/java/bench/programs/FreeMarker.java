package bench.programs;

import bench.Program;
import bench.Samples;
import freemarker.template.Configuration;
import freemarker.template.Template;
import freemarker.template.TemplateException;
import java.io.IOException;
import java.io.StringWriter;
import java.util.Locale;
import java.util.Map;

/** Renders an HTML page from a template with macros, escaping and number formats. */
public class FreeMarker implements Program {
    private static final String PAGE = """
        <#ftl output_format="HTML">
        <#macro row line><tr><td>${line.product?cap_first}<td>${(line.price * line.quantity)?string("0.00")}</#macro>
        <#list orders as order>
          <h2 class="${order?item_parity}">${order.id} ${order.customer?upper_case}</h2>
          <p>${order.paid?then("paid", "due")}
          <p>${order.note}<table><#list order.lines?sort_by("quantity") as line><@row line/></#list></table>
        </#list>""";

    private final Map<String, Object> model = Map.of("orders", new Samples().orders(400));
    private final Template template;

    public FreeMarker() throws IOException {
        Configuration configuration = new Configuration(Configuration.VERSION_2_3_34);
        configuration.setLocale(Locale.US);
        template = new Template("page", PAGE, configuration);
    }

    @Override
    public long run() throws IOException, TemplateException {
        StringWriter out = new StringWriter();
        template.process(model, out);
        String page = out.toString();
        check(page.contains("&lt;é&gt;") && page.contains(">399 "), "the page is whole and escaped");
        return page.hashCode();
    }
}
