package bench.programs;

import bench.Program;
import bench.Samples;
import com.google.zxing.BarcodeFormat;
import com.google.zxing.BinaryBitmap;
import com.google.zxing.RGBLuminanceSource;
import com.google.zxing.common.BitMatrix;
import com.google.zxing.common.HybridBinarizer;
import com.google.zxing.qrcode.QRCodeReader;
import com.google.zxing.qrcode.QRCodeWriter;

/** Draws a QR code with ZXing, and reads it back from the pixels. */
public class Barcodes implements Program {
    private static final int SIZE = 500;

    private final String text = new Samples().words(70);

    @Override
    public long run() throws Exception {
        BitMatrix matrix = new QRCodeWriter().encode(text, BarcodeFormat.QR_CODE, SIZE, SIZE);
        int[] pixels = new int[SIZE * SIZE];
        for (int i = 0; i < pixels.length; i++) {
            pixels[i] = matrix.get(i % SIZE, i / SIZE) ? 0x202020 : 0xf0f0e0;
        }
        var image = new BinaryBitmap(new HybridBinarizer(new RGBLuminanceSource(SIZE, SIZE, pixels)));
        check(new QRCodeReader().decode(image).getText().equals(text), "the text comes back");
        return matrix.hashCode();
    }
}
