package bench.programs;

import bench.Program;
import bench.Samples;
import com.google.gson.Gson;
import java.util.List;

/** Records to JSON with Gson, and the same data to YAML and back with SnakeYAML. */
public class Yaml implements Program {
    private final List<Samples.Order> orders = new Samples().orders(100);
    private final Gson gson = new Gson();

    @Override
    public long run() {
        List<?> tree = gson.fromJson(gson.toJson(orders), List.class);
        org.yaml.snakeyaml.Yaml yaml = new org.yaml.snakeyaml.Yaml();
        String text = yaml.dump(tree);
        check(tree.equals(yaml.load(text)), "the data comes back");
        return text.hashCode();
    }
}
