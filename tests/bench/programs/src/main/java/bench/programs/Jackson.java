package bench.programs;

import bench.Program;
import bench.Samples;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;

/** Binds records to JSON and back, and reads the same JSON as a tree. */
public class Jackson implements Program {
    private final ObjectMapper mapper = new ObjectMapper();
    private final List<Samples.Order> orders = new Samples().orders(600);

    @Override
    public long run() throws IOException {
        byte[] json = mapper.writeValueAsBytes(orders);
        check(orders.equals(List.of(mapper.readValue(json, Samples.Order[].class))), "the orders come back");
        return Arrays.hashCode(json) + mapper.readTree(json).findValues("price").size();
    }
}
