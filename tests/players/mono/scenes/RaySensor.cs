using System;
using System.Linq;
using Unity.MLAgents.Sensors;

// A second vector beside an agent's own, under a name of the scene's choosing.
class RaySensor : ISensor {
    const int Rays = 4;
    string name;
    Func<float[]> cast;

    public static KnownSensor Of(Probe agent, string name) {
        Func<float[]> cast = () => Enumerable.Range(0, Rays).Select(ray => agent.Pixel(0, 0, ray) / 256).ToArray();
        return new KnownSensor {
            Name = name, Shape = new[] { Rays }, Source = "custom ISensor, a vector",
            Truth = cast, Make = () => new RaySensor { name = name, cast = cast },
        };
    }

    public int Write(ObservationWriter writer) {
        writer.AddList(cast());
        return Rays;
    }

    public string GetName() => name;
    public ObservationSpec GetObservationSpec() => ObservationSpec.Vector(Rays);
    public CompressionSpec GetCompressionSpec() => CompressionSpec.Default();
    public byte[] GetCompressedObservation() => null;
    public void Update() { }
    public void Reset() { }
}
