package app;

import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** A short job with lambdas, records and concatenation. */
public class Main {
    record Order(String customer, int items, double price) {
        double total() {
            return items * price;
        }
    }

    public static void main(String[] args) {
        List<Order> orders = List.of(new Order("ada", 3, 2.5), new Order("bo", 1, 20), new Order("ada", 2, 4));
        Map<String, Double> totals = orders.stream()
                .collect(Collectors.groupingBy(Order::customer, TreeMap::new, Collectors.summingDouble(Order::total)));
        totals.forEach((customer, total) -> System.out.println(customer + " owes " + total));
        Order largest = orders.stream().max(Comparator.comparingDouble(Order::total)).orElseThrow();
        System.out.println("release-000000: " + largest + " of " + orders.stream().distinct().count());
    }
}
