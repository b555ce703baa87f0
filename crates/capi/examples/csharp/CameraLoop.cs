// Finds hot-spots in a file of 8-bit frames, which stands in for a camera.
// Usage: CameraLoop WIDTH HEIGHT FPS video.raw
using System;
using System.Globalization;
using System.IO;
using System.Runtime.InteropServices;

// A struct may end after the last field that the program uses: struct_size tells the library where.
[StructLayout(LayoutKind.Sequential)]
struct DetectorParams { public uint StructSize, Width, Height, FirstLayer; public double Fps; }

[StructLayout(LayoutKind.Sequential)]
struct Image { public IntPtr Data; public uint PixelType, Width, Height, RowStride; }

[StructLayout(LayoutKind.Sequential)]
struct FrameResult { public uint StructSize; public int Verdict; public uint AlarmCount, EndedCount; }

[StructLayout(LayoutKind.Sequential)]
struct HotSpot
{
    public uint StructSize, Layer;
    public ulong Id, FirstFrame, AlarmFrame, LastFrame;
    public double Duration, X, Y;
}

static class Meltwatch
{
    const string Library = "meltwatch_c";
    public const uint PixelU8 = 1;

    [DllImport(Library, EntryPoint = "meltwatch_detector_create", CallingConvention = CallingConvention.Cdecl)]
    public static extern int CreateDetector(ref DetectorParams parameters, out IntPtr detector);

    [DllImport(Library, EntryPoint = "meltwatch_detector_push", CallingConvention = CallingConvention.Cdecl)]
    public static extern int PushFrame(IntPtr detector, ulong id, double timestamp, ref Image frame, ref FrameResult result);

    [DllImport(Library, EntryPoint = "meltwatch_detector_get_alarm", CallingConvention = CallingConvention.Cdecl)]
    public static extern int GetAlarm(IntPtr detector, uint index, ref HotSpot hotSpot);

    [DllImport(Library, EntryPoint = "meltwatch_detector_free", CallingConvention = CallingConvention.Cdecl)]
    public static extern void FreeDetector(IntPtr detector);

    // The library owns the string, so it is declared as a pointer, which the marshaller does not free.
    [DllImport(Library, EntryPoint = "meltwatch_get_last_error", CallingConvention = CallingConvention.Cdecl)]
    static extern IntPtr GetLastError();

    public static void CheckStatus(int status)
    {
        if (status != 0) throw new InvalidOperationException(Marshal.PtrToStringUTF8(GetLastError()));
    }
}

static class CameraLoop
{
    static int Main(string[] arguments)
    {
        if (arguments.Length != 4)
        {
            Console.Error.WriteLine("usage: CameraLoop WIDTH HEIGHT FPS video.raw");
            return 2;
        }
        CultureInfo.CurrentCulture = CultureInfo.InvariantCulture;
        var parameters = new DetectorParams
        {
            StructSize = (uint)Marshal.SizeOf<DetectorParams>(),
            Width = uint.Parse(arguments[0]),
            Height = uint.Parse(arguments[1]),
            Fps = double.Parse(arguments[2]),
        };
        IntPtr detector;
        Meltwatch.CheckStatus(Meltwatch.CreateDetector(ref parameters, out detector));
        var pixels = new byte[parameters.Width * parameters.Height];
        var pinned = GCHandle.Alloc(pixels, GCHandleType.Pinned);
        try
        {
            var frame = new Image
            {
                Data = pinned.AddrOfPinnedObject(),
                PixelType = Meltwatch.PixelU8,
                Width = parameters.Width,
                Height = parameters.Height,
            };
            var result = new FrameResult { StructSize = (uint)Marshal.SizeOf<FrameResult>() };
            var hotSpot = new HotSpot { StructSize = (uint)Marshal.SizeOf<HotSpot>() };
            using (var video = File.OpenRead(arguments[3]))
            {
                for (ulong id = 0; video.Read(pixels, 0, pixels.Length) == pixels.Length; id++)
                {
                    Meltwatch.CheckStatus(Meltwatch.PushFrame(detector, id, double.NaN, ref frame, ref result));
                    for (uint index = 0; index < result.AlarmCount; index++)
                    {
                        Meltwatch.CheckStatus(Meltwatch.GetAlarm(detector, index, ref hotSpot));
                        Console.WriteLine($"frame {id}: hot-spot {hotSpot.Id} at {hotSpot.X:F2}, {hotSpot.Y:F2}");
                    }
                }
            }
        }
        finally
        {
            pinned.Free();
            Meltwatch.FreeDetector(detector);
        }
        return 0;
    }
}
