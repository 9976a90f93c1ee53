// options: -Djava.awt.headless=true
// skip: stress-gc
import java.awt.*;
import java.awt.color.ColorSpace;
import java.awt.image.*;
import java.io.*;
import java.util.Arrays;
import javax.imageio.ImageIO;

/** Headless drawing, colour conversion and image formats: the JDK's heaviest users of JNI. */
public class Images {
    static int digest(BufferedImage image) {
        return Arrays.hashCode(image.getRGB(0, 0, image.getWidth(), image.getHeight(), null, 0, image.getWidth()));
    }

    public static void main(String[] args) throws IOException {
        BufferedImage image = new BufferedImage(64, 48, BufferedImage.TYPE_INT_RGB);
        Graphics2D pen = image.createGraphics();
        pen.setPaint(new GradientPaint(0, 0, Color.RED, 64, 48, Color.BLUE));
        pen.fillRect(0, 0, 64, 48);
        pen.setRenderingHint(RenderingHints.KEY_ANTIALIASING, RenderingHints.VALUE_ANTIALIAS_ON);
        pen.setColor(Color.GREEN);
        pen.drawOval(5, 5, 40, 30);
        for (String format : new String[] {"png", "jpeg", "gif", "bmp"}) {
            ByteArrayOutputStream file = new ByteArrayOutputStream();
            ImageIO.write(image, format, file);
            System.out.println(format + " " + digest(ImageIO.read(new ByteArrayInputStream(file.toByteArray()))));
        }
        System.out.println(digest(new ColorConvertOp(ColorSpace.getInstance(ColorSpace.CS_GRAY), null).filter(image, null)));
    }
}
