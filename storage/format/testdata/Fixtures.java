import java.io.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.compress.*;

/** Wrote the files beside it, on Hadoop 3.4.2: java -cp "$(hadoop classpath)" Fixtures.java DIR */
public class Fixtures {
  static final Configuration conf = new Configuration();
  static String dir;

  public static void main(String[] args) throws Exception {
    dir = args[0];
    conf.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
    texts("none", CompressionType.NONE, null);
    for (String name : List.of("deflate", "gzip", "bzip2", "snappy", "lz4")) {
      CompressionCodec codec = new CompressionCodecFactory(conf).getCodecByName(name.equals("deflate") ? "default" : name);
      texts("record-" + name, CompressionType.RECORD, codec);
      texts("block-" + name, CompressionType.BLOCK, codec);
      // One write that is larger than the codec's buffer gives a block of several chunks.
      try (var out = codec.createOutputStream(new FileOutputStream(dir + "/lines" + codec.getDefaultExtension()))) {
        out.write(("x".repeat(99) + "\n").repeat(3000).getBytes());
      }
    }
    long[] longs = {0, 1, -1, 127, 128, -112, -113, 255, 256, -257, 1 << 16, Integer.MAX_VALUE, Integer.MIN_VALUE, Long.MAX_VALUE, Long.MIN_VALUE};
    double[] doubles = {0, -0.0, 1, -1.5, 0.1, 1e-3, 9.5e-4, 9999999, 1e7, 1.25e20, 1e-20, 1 / 0.0, -1 / 0.0, Double.NaN};
    keys(List.of(NullWritable.get()));
    keys(List.of(new Text(""), new Text("é".repeat(100))));
    keys(List.of(new BytesWritable(), new BytesWritable(new byte[] {0, 10, -1})));
    keys(List.of(new BooleanWritable(true), new BooleanWritable(false)));
    keys(Arrays.stream(longs).mapToObj(n -> new ByteWritable((byte) n)).toList());
    keys(Arrays.stream(longs).mapToObj(n -> new ShortWritable((short) n)).toList());
    keys(Arrays.stream(longs).mapToObj(n -> new IntWritable((int) n)).toList());
    keys(Arrays.stream(longs).mapToObj(n -> new VIntWritable((int) n)).toList());
    keys(Arrays.stream(longs).mapToObj(LongWritable::new).toList());
    keys(Arrays.stream(longs).mapToObj(VLongWritable::new).toList());
    keys(Arrays.stream(doubles).mapToObj(f -> new FloatWritable((float) f)).toList());
    keys(Arrays.stream(doubles).mapToObj(DoubleWritable::new).toList());
  }

  static SequenceFile.Writer open(String name, Class<?> key, CompressionType type, CompressionCodec codec) throws IOException {
    var metadata = new SequenceFile.Metadata();
    metadata.set(new Text("made by"), new Text("Fixtures"));
    return SequenceFile.createWriter(conf, SequenceFile.Writer.file(new Path(dir, name + ".seq")), SequenceFile.Writer.keyClass(key),
        SequenceFile.Writer.valueClass(Text.class), SequenceFile.Writer.compression(type, codec), SequenceFile.Writer.metadata(metadata));
  }

  static void texts(String name, CompressionType type, CompressionCodec codec) throws IOException {
    try (var writer = open("text-" + name, Text.class, type, codec)) {
      for (int i = 0; i < 12; i++) {
        writer.append(new Text("key " + i), new Text("é".repeat(i % 70)));
        if (i % 4 == 3) writer.sync();
      }
    }
  }

  static void keys(List<? extends Writable> keys) throws IOException {
    Class<?> type = keys.get(0).getClass();
    try (var writer = open("class-" + type.getSimpleName(), type, CompressionType.NONE, null)) {
      for (Writable key : keys) writer.append(key, new Text(key.toString()));
    }
  }
}
