using System;
using System.Linq;
using Unity.MLAgents;
using UnityEngine;

// For timing a client on a game's traffic. Every run sends the same, whatever its seed and actions.
class LiveAgent : SceneAgent {
    const int DecisionsPerReward = 10, DecisionsPerEnding = 100, Frames = 64;
    static readonly System.Random random = new System.Random(0);
    static readonly int period = Player.Option("--period", 5);
    static byte[][] frames;
    float[] vector;
    VolumeSensor camera;

    [Scene("live")]
    static void Build() {
        int pixels = Player.Option("--pixels", 0), groupSize = Player.Option("--group", 0);
        var branches = Player.Option("--branches")?.Split(',').Select(int.Parse).ToArray();
        int continuous = Player.Option("--continuous", branches == null ? 2 : 0);
        if (pixels > 0) frames = Enumerable.Range(0, Frames).Select(_ => Frame(pixels)).ToArray();
        Action<LiveAgent> setup = agent => {
            agent.vector = new float[agent.VectorSize = Player.Option("--obs", 8)];
            if (pixels == 0) return;
            agent.camera = new VolumeSensor { Name = "cam", Channels = 3, Height = pixels, Width = pixels };
            agent.Sensors.Add(new KnownSensor { Name = "cam", Shape = new[] { 3, pixels, pixels }, Make = () => agent.camera });
        };
        var agents = Enumerable.Range(0, Player.Option("--agents", 1))
            .Select(i => Spawn("a" + i, "Live", continuous, branches, period, Player.Option("--maxstep", 0), 0, setup)).ToArray();
        var groups = groupSize == 0 ? null : agents.GroupBy(agent => agent.Number / groupSize).Select(members => {
            var group = new SimpleMultiAgentGroup();
            foreach (var member in members) member.Join(group);
            return group;
        }).ToArray();
        int stall = Player.Option("--stall", 0);
        Engine.AfterFixed = () => {
            if (stall > 0 && UnityEngine.Random.value < .25f) System.Threading.Thread.Sleep(stall);
            foreach (var agent in agents) {
                if (OnceIn(DecisionsPerReward)) agent.Give((float)random.NextDouble());
                if (groups == null && OnceIn(DecisionsPerEnding)) agent.End();
            }
            foreach (var group in groups ?? new SimpleMultiAgentGroup[0]) {
                if (OnceIn(DecisionsPerReward)) GiveGroup(group, (float)random.NextDouble());
                if (OnceIn(DecisionsPerEnding)) EndGroup(group, interrupted: false);
            }
        };
    }

    static bool OnceIn(int decisions) => random.Next(decisions * period) == 0;

    // Lit balls on a shaded floor. With few balls it compresses well, and with many it does not.
    static byte[] Frame(int size) {
        var balls = Enumerable.Range(0, random.Next(2, 24)).Select(_ => new {
            X = random.Next(size), Y = random.Next(size), Radius = 2 + random.Next(size / 6),
            Color = new[] { random.Next(256), random.Next(256), random.Next(256) },
        }).ToArray();
        var texture = new Texture2D(size, size, TextureFormat.RGB24, false);
        KnownSensor.Paint(texture, (c, y, x) => {
            foreach (var ball in balls) {
                double depth = 1 - (Math.Pow(x - ball.X, 2) + Math.Pow(y - ball.Y, 2)) / Math.Pow(ball.Radius, 2);
                if (depth > 0) return (int)(ball.Color[c] * (.4 + .6 * Math.Sqrt(depth)));
            }
            return y < size / 3 ? 120 + 40 * c + 60 * y / size : (int)((90 - 15 * c) * (1 + Math.Sin(3.0 * x / size) * y / size));
        });
        return texture.EncodeToPNG();
    }

    protected override float[] Observe() {
        for (int i = 0; i < vector.Length; i++) vector[i] = (float)random.NextDouble();
        if (camera != null) camera.Png = frames[random.Next(Frames)];
        return vector;
    }

    protected override bool Forbids(int branch, int action) => action > 0 && random.Next(4) == 0;
}
