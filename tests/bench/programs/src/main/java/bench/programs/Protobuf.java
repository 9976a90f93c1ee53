package bench.programs;

import bench.Program;
import bench.Samples;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.ListValue;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import java.util.Arrays;
import java.util.List;

/** Builds, writes and parses messages, through generated classes and through descriptors. */
public class Protobuf implements Program {
    private final List<Samples.Order> orders = new Samples().orders(500);

    @Override
    public long run() throws InvalidProtocolBufferException {
        ListValue.Builder all = ListValue.newBuilder();
        for (Samples.Order order : orders) {
            Struct.Builder fields = Struct.newBuilder()
                    .putFields("note", Value.newBuilder().setStringValue(order.note()).build())
                    .putFields("paid", Value.newBuilder().setBoolValue(order.paid()).build());
            for (Samples.Line line : order.lines()) {
                fields.putFields(line.product(), Value.newBuilder().setNumberValue(line.price()).build());
            }
            all.addValues(Value.newBuilder().setStructValue(fields));
        }
        ListValue message = all.build();
        byte[] wire = message.toByteArray();
        byte[] again = DynamicMessage.parseFrom(ListValue.getDescriptor(), wire).toByteArray();
        check(message.equals(ListValue.parseFrom(again)), "the message comes back");
        return Arrays.hashCode(wire);
    }
}
