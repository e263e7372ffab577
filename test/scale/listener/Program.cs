// The Functions host's queue listener and scaler, from NuGet. Both read `AzureWebJobsStorage`, and host.json's
// `extensions.queues` from `AzureWebJobs__extensions__queues__*`. Each command ends when standard input closes.
//
//   listen <function>...  Posts the messages of WAKE_QUEUE (pump) or POISON_QUEUE (rescue) to WORKER_URL. A line
//                         of input drains the host.
//   scale                 Answers each queue name on standard input with the number of instances wanted.
using System.Text.Json;
using Microsoft.Azure.WebJobs;
using Microsoft.Azure.WebJobs.Host;
using Microsoft.Azure.WebJobs.Host.Scale;
using Microsoft.Extensions.Azure;
using Microsoft.Extensions.Configuration;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Options;
using Newtonsoft.Json.Linq;

await (args switch
{
    ["listen", .. var functions] => Listen(functions),
    ["scale"] => Scale(),
    _ => throw new ArgumentException("The commands are listen and scale."),
});

static async Task Listen(string[] functions)
{
    Type[] types = [.. functions.Select(name => name == "pump" ? typeof(Pump) : typeof(Rescue))];
    var host = new HostBuilder()
        .ConfigureWebJobs(webJobs => webJobs.AddAzureStorageQueues())
        .ConfigureServices(services => services.AddSingleton<ITypeLocator>(new TypeList(types)))
        .Build();
    await host.StartAsync();
    var options = host.Services.GetRequiredService<IOptions<QueuesOptions>>().Value;
    Console.WriteLine(JsonSerializer.Serialize(new { batchSize = options.BatchSize, newBatchThreshold = options.NewBatchThreshold }));
    while (await Console.In.ReadLineAsync() is not null)
        _ = host.Services.GetRequiredService<IDrainModeManager>().EnableDrainModeAsync(CancellationToken.None);
}

static async Task Scale()
{
    var scalers = new Dictionary<string, ITargetScaler>();
    while (await Console.In.ReadLineAsync() is { } queueName)
    {
        if (!scalers.TryGetValue(queueName, out var scaler)) scalers[queueName] = scaler = ScalerOf(queueName);
        Console.WriteLine((await scaler.GetScaleResultAsync(new TargetScalerContext())).TargetWorkerCount);
    }
}

// As the platform's scale controller makes it: from the trigger's definition alone.
static ITargetScaler ScalerOf(string queueName)
{
    var trigger = new TriggerMetadata(JObject.FromObject(new { type = "queueTrigger", functionName = queueName, queueName }));
    var host = new HostBuilder()
        .ConfigureAppConfiguration(configuration => configuration.AddEnvironmentVariables())
        .ConfigureServices(services => services.AddSingleton<INameResolver, DefaultNameResolver>().AddAzureClientsCore())
        .ConfigureWebJobsScale(
            (_, webJobs) => webJobs.AddAzureStorageQueues().AddAzureStorageQueuesScaleForTrigger(trigger),
            options => options.IsTargetScalingEnabled = true)
        .Build();
    return host.Services.GetRequiredService<ITargetScalerProvider>().GetTargetScaler();
}

public static class Pump
{
    public static Task PerdurePump([QueueTrigger("%WAKE_QUEUE%")] string wake) => Worker.Invoke(nameof(PerdurePump), wake);
}

public static class Rescue
{
    public static Task PerdureRescue([QueueTrigger("%POISON_QUEUE%")] string wake) => Worker.Invoke(nameof(PerdureRescue), wake);
}

static class Worker
{
    static readonly HttpClient Http = new(new SocketsHttpHandler { UseProxy = false })
    {
        BaseAddress = new Uri(Environment.GetEnvironmentVariable("WORKER_URL")!),
        Timeout = Timeout.InfiniteTimeSpan,
    };

    public static async Task Invoke(string name, string message)
    {
        using var response = await Http.PostAsync(name, new StringContent(message));
        response.EnsureSuccessStatusCode();
    }
}

record TypeList(Type[] Types) : ITypeLocator
{
    public IReadOnlyList<Type> GetTypes() => Types;
}
