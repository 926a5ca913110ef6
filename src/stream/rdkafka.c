#include "stream/rdkafka.h"

#include <dlfcn.h>
#include <pthread.h>

struct tf_rdkafka rdkafka;

static tiffin_error load_error;

static void load(void)
{
    void *library = dlopen("librdkafka.so.1", RTLD_LAZY | RTLD_LOCAL);
    bool whole = library != NULL;
#define X(name)                                                                                    \
    whole = whole && (*(void **)&rdkafka.name = dlsym(library, "rd_kafka_" #name)) != NULL;
    TF_RDKAFKA_FUNCTIONS(X)
#undef X
    if (!whole)
        tf_error_set(&load_error, TIFFIN_IO,
                     "cannot load librdkafka, which reads Kafka: %s; install it, as with "
                     "'apt-get install librdkafka1'",
                     dlerror());
}

tiffin_status tf_rdkafka_load(tiffin_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (load_error.status != TIFFIN_OK)
        *error = load_error;
    return load_error.status;
}
