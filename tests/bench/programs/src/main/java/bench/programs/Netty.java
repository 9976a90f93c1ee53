package bench.programs;

import bench.Program;
import bench.Samples;
import io.netty.buffer.ByteBuf;
import io.netty.channel.embedded.EmbeddedChannel;
import io.netty.handler.codec.http.DefaultFullHttpRequest;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpRequestDecoder;
import io.netty.handler.codec.http.HttpRequestEncoder;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.nio.charset.StandardCharsets;
import java.util.List;

/** HTTP requests through Netty's encoder and decoder, in pooled buffers. */
public class Netty implements Program {
    private final List<Samples.Order> orders = new Samples().orders(1000);
    private final EmbeddedChannel client = new EmbeddedChannel(new HttpRequestEncoder());
    private final EmbeddedChannel server = new EmbeddedChannel(new HttpRequestDecoder(), new HttpObjectAggregator(9000));

    static {
        io.netty.util.ResourceLeakDetector.setLevel(io.netty.util.ResourceLeakDetector.Level.DISABLED);
    }

    @Override
    public long run() {
        long digest = 0;
        for (Samples.Order order : orders) {
            ByteBuf body = client.alloc().buffer();
            body.writeCharSequence(order.note(), StandardCharsets.UTF_8);
            String uri = "/orders/" + order.id() + "?customer=" + order.customer();
            FullHttpRequest sent = new DefaultFullHttpRequest(HttpVersion.HTTP_1_1, HttpMethod.POST, uri, body);
            sent.headers().set("Host", "shop.example").setInt("Content-Length", body.readableBytes());
            order.lines().forEach(line -> sent.headers().add("X-Product", line.product()));
            client.writeOutbound(sent);
            for (Object bytes; (bytes = client.readOutbound()) != null; ) {
                server.writeInbound(bytes);
            }
            FullHttpRequest got = server.readInbound();
            check(got.content().toString(StandardCharsets.UTF_8).equals(order.note()), "the body arrives");
            digest = digest * 31 + new QueryStringDecoder(got.uri()).parameters().hashCode() + got.headers().size();
            got.release();
        }
        return digest;
    }
}
