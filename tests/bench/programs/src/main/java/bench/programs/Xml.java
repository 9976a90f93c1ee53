package bench.programs;

import bench.Program;
import bench.Samples;
import com.ctc.wstx.stax.WstxOutputFactory;
import java.io.StringReader;
import java.io.StringWriter;
import java.util.List;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.stream.XMLStreamWriter;
import javax.xml.transform.Templates;
import javax.xml.transform.TransformerException;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.dom.DOMSource;
import javax.xml.transform.stream.StreamResult;
import javax.xml.transform.stream.StreamSource;
import org.w3c.dom.Document;
import org.xml.sax.InputSource;

/** Writes XML with Woodstox, parses it to a DOM with Xerces, and transforms it with compiled XSLT. */
public class Xml implements Program {
    private static final String SHEET = """
        <stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform"><output method="text"/>
          <template match="/"><for-each select="//order[line/@quantity > 2]"><sort select="@id" data-type="number"/>
            <value-of select="concat(@id, ':', sum(line/@quantity), ':', normalize-space(.), ';')"/>
          </for-each></template>
        </stylesheet>""";

    private final List<Samples.Order> orders = new Samples().orders(400);
    private final DocumentBuilderFactory parsers = DocumentBuilderFactory.newDefaultNSInstance();
    private final WstxOutputFactory writers = new WstxOutputFactory();
    private final Templates sheet;

    public Xml() throws TransformerException {
        sheet = TransformerFactory.newDefaultInstance().newTemplates(new StreamSource(new StringReader(SHEET)));
    }

    @Override
    public long run() throws Exception {
        StringWriter text = new StringWriter();
        XMLStreamWriter writer = writers.createXMLStreamWriter(text);
        writer.writeStartElement("orders");
        for (Samples.Order order : orders) {
            writer.writeStartElement("order");
            writer.writeAttribute("id", Long.toString(order.id()));
            writer.writeCharacters(order.note());
            for (Samples.Line line : order.lines()) {
                writer.writeEmptyElement("line");
                writer.writeAttribute("quantity", Integer.toString(line.quantity()));
            }
            writer.writeEndElement();
        }
        writer.writeEndDocument();
        writer.close();
        Document document = parsers.newDocumentBuilder().parse(new InputSource(new StringReader(text.toString())));
        check(document.getElementsByTagName("order").getLength() == orders.size(), "every order is parsed");
        StringWriter report = new StringWriter();
        sheet.newTransformer().transform(new DOMSource(document), new StreamResult(report));
        return report.toString().hashCode();
    }
}
