// unchecked_kernels struct|c [checks]: kernels whose names do not tell where their pointers are.
#include <cstring>

struct View {
    float *data;
    int count;
};

__global__ void by_struct(View view) {
    view.data[0] = 1;
}

extern "C" __global__ void plain_c(float *data) {
    data[0] = 1;
}

int main(int argc, char **argv) {
    float *data = nullptr;
    if (cudaMalloc(&data, 1 << 20) != cudaSuccess && argc > 2)
        return 0;
    if (argc > 1 && !strcmp(argv[1], "struct"))
        by_struct<<<1, 1>>>(View{data, 1});
    else
        plain_c<<<1, 1>>>(data);
    cudaDeviceSynchronize();
    cudaFree(data);
}
